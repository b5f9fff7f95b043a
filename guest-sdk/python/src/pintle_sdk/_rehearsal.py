"""A plugin that does what most do, for the build to run. The real one's hooks must not run before their first call."""

from dataclasses import dataclass

from ._data import decode, dumps
from ._desired import Desired
from ._objects import Json, Ref
from ._observed import Parent
from ._plugin import Plugin

ROUNDS = 20
CHILD = Ref("v1", "ConfigMap", "first", "default")
_SPEC = {"name": "a", "ports": [80], "labels": {"a": "b"}, "note": "c"}
PARENT = dumps(Ref("example.com/v1", "Sample", "a", "default").stub() | {"spec": _SPEC})

plugin = Plugin("rehearsal", "0.0.0")


@dataclass
class _Spec:
    name: str
    ports: list[int]
    labels: dict[str, str]
    note: str | None
    count: int = 1


@plugin.reconcile("example.com/v1/Sample")
def _reconcile(sample: Parent[Json], out: Desired) -> None:
    first = out.add(CHILD.stub())
    out.add(Ref("v1", "Service", sample.name).stub(), after=[first])
    out.status(decode(_Spec, sample.spec))
    out.condition("Served", sample.is_ready(first), "Served")
