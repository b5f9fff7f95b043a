"""The ways in which a plugin can go wrong."""

import os
import socket
from collections.abc import Callable

from pintle_sdk import Desired, Failure, Parent, Ref, log

from .children import labelled
from .script import Config, Misbehaviour

BAD_JSON = "{not json"


def misbehave(parent: Parent[object, Config], how: Misbehaviour, out: Desired) -> None:
    if how.flood_log:
        for _ in range(how.flood_log.count):
            log.info("x" * how.flood_log.size)
    _crash(how)
    if attempts := parent.at("spec", "data", "escape"):
        _escape(attempts)
    if how.fail:
        raise Failure(how.fail.reason, how.fail.message.ljust(how.fail.size, "x"), transient=how.fail.transient)
    _spoil_answer(parent, how, out)


def _escape(attempts: dict[str, str]) -> None:
    """Only Python can try this: a Rust plugin has no WASI."""

    def connect(port: str) -> object:
        return socket.create_connection(("127.0.0.1", int(port)))

    ways: dict[str, Callable[[str], object]] = {"file": open, "variable": os.environ.__getitem__, "port": connect}
    outcomes = []
    for way, target in attempts.items():
        try:
            ways[way](target)
            outcomes.append(f"{way} reached")
        except (OSError, KeyError):
            outcomes.append(f"{way} denied")
    raise Failure("Tried", ", ".join(outcomes))


def _crash(how: Misbehaviour) -> None:
    while how.loop:
        pass
    if how.trap:
        os.abort()
    if how.panic is not None:
        raise RuntimeError(how.panic)
    hoard = []
    while how.exhaust_memory:
        hoard.append(bytes(16 << 20))


def _spoil_answer(parent: Parent[object, Config], how: Misbehaviour, out: Desired) -> None:
    def named(suffix: object) -> Ref:
        return Ref("v1", "ConfigMap", f"{parent.name}-{suffix}", how.namespace)

    def add(suffix: object, value: str) -> None:
        out.add(labelled(named(suffix).stub() | {"data": {"value": value}}, parent.config))

    if how.huge_output is not None:
        add("huge", "x" * how.huge_output)
    if how.many_children:
        for index in range(how.many_children.count):
            add(index, "x" * how.many_children.size)
    if how.never_settle == "child":
        live = parent.live(named("restless"))
        add("restless", str(_next(live and live.at("data", "value"))))
    if how.never_settle == "status":
        out.status({"count": _next(parent.at("status", "count"))})
    if how.bad_json == "child":
        out.add_raw(BAD_JSON)
    if how.bad_json == "status":
        out.status_raw(BAD_JSON)


def _next(count: object) -> int:
    return int(str(count)) + 1 if str(count).isdecimal() else 1
