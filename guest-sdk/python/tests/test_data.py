import json
from datetime import UTC, datetime, timedelta
from random import Random
from typing import Any, Literal

import pytest
from pintle_sdk import InvalidSpec, decode, digest, encode, field, parse_duration, schema


@schema
class Port:
    number: int
    protocol: Literal["TCP", "UDP"] = "TCP"


@schema
class Spec:
    max_size: int | None
    ratio: float = 0.5
    since: datetime | None = None
    ports: list[Port] = field(default_factory=list)
    data: Any = None


def test_fields_are_in_camel_case_and_get_their_defaults():
    spec = decode(Spec, {"maxSize": 3, "since": "2030-01-02T03:04:05Z", "ports": [{"number": 80}], "other": 1})
    assert spec == Spec(max_size=3, since=datetime(2030, 1, 2, 3, 4, 5, tzinfo=UTC), ports=[Port(number=80)])
    assert decode(Spec, encode(spec)) == spec


def test_any_integer_of_64_bits_keeps_its_digits():
    random = Random(1)
    for number in [1000000, 2**53 + 1, -(2**63), *(random.getrandbits(random.randint(1, 63)) for _ in range(200))]:
        spec = decode(Spec, {"maxSize": number, "ratio": number, "data": [number]})
        assert json.dumps(encode(spec)) == f'{{"maxSize": {number}, "ratio": {number}, "data": [{number}]}}'


@pytest.mark.parametrize(
    ("value", "message"),
    [
        ({"maxSize": True}, "spec.maxSize: expected an integer"),
        ({"maxSize": "hunter2"}, "spec.maxSize: expected an integer"),
        ({"ports": [{}]}, "spec.ports[0].number: is required"),
        ({"ports": [{"number": 1, "protocol": "x"}]}, "spec.ports[0].protocol: expected one of `TCP`, `UDP`"),
        ({"since": "soon"}, "spec.since: expected a time like 2030-01-31T12:00:00Z"),
    ],
)
def test_an_error_names_the_field_and_not_its_value(value, message):
    with pytest.raises(InvalidSpec) as raised:
        decode(Spec, value, "spec")
    assert raised.value.message == message


@pytest.mark.parametrize("value", [float("nan"), b"bytes", object()])
def test_what_json_cannot_hold_is_refused(value):
    with pytest.raises((TypeError, ValueError)):
        encode({"value": value})


def test_a_digest_ignores_the_order_of_keys():
    assert digest({"a": 1, "b": "é"}) == digest({"b": "é", "a": 1}) == "09ad9fd2fb648cb2"


def test_durations_are_read_as_kubernetes_writes_them():
    assert parse_duration("1h30m0.5s") == timedelta(minutes=90, milliseconds=500)
    for text in ["", "5", "1d", "-1s"]:
        with pytest.raises(ValueError, match="expected a duration"):
            parse_duration(text)
