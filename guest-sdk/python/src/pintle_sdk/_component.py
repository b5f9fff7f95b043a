"""The exports of the component, on the bindings that componentize-py generates. Only `pintle build` imports this."""

import json
import sys
from collections.abc import Callable
from enum import Enum
from functools import cache
from importlib import import_module
from typing import Any, TypeVar

from componentize_py_types import Err
from wit_world.exports import policy, reconciler
from wit_world.imports import cluster, entropy, log, types

from . import _host, _rehearsal, _snapshot, _traceback
from ._data import dumps
from ._desired import Child, Desired
from ._errors import Failure, MalformedRead, ReadDenied, UnknownKind
from ._objects import Json, Object, Ref
from ._observed import Observed, ObservedChild
from ._plugin import Plugin
from ._review import Review
from ._time import from_millis, to_millis

__all__ = ["Manifest", "Policy", "Reconciler", "load"]

T = TypeVar("T")

# `pintle build` shows only what stands between two of these.
_IMPORT_FAILURE = "pintle: the import failed"
_READ_ERRORS = {cluster.ReadError_Denied: ReadDenied, cluster.ReadError_UnknownKind: UnknownKind}

_plugin: Plugin
_manifest: str


def load(module: str) -> None:
    """Imports the plugin. All that is done here is done once, at build time."""
    global _plugin, _manifest
    try:
        found = getattr(import_module(module), "plugin", None)
        if not isinstance(found, Plugin):
            raise TypeError(f"the module {module} has no plugin: define `plugin = Plugin(name, version)` there")
        _manifest = dumps(found.manifest())
        _snapshot.prepare()
    except BaseException as error:
        print(_IMPORT_FAILURE, _traceback.details(error), _IMPORT_FAILURE, sep="\n", file=sys.stderr)
        raise
    _warm_up()
    _plugin, _host.current = found, _Imports()
    _snapshot.seal()


def _warm_up() -> None:
    """Serves a stand-in, so that the interpreter specializes the SDK's code and fills its caches before the snapshot."""
    global _plugin
    _plugin = _rehearsal.plugin
    child = types.ObservedChild(_to_ref(_rehearsal.CHILD), _case(types.ChildState, "ready"), "", True, False)
    for _ in range(_rehearsal.ROUNDS):
        Reconciler().reconcile(types.Observed(_rehearsal.PARENT, [child], "{}", 0, None))


class Manifest:
    def describe(self) -> str:
        return _manifest


class Reconciler:
    def reconcile(self, observed: types.Observed) -> types.Desired:
        return _guarded(lambda: _desired(_plugin._call(_observed(observed), None)))

    def finalize(self, observed: types.Observed, why: reconciler.Departure) -> reconciler.Teardown:
        pending = _guarded(lambda: _desired(_plugin._call(_observed(observed), _name(why))))
        return reconciler.Teardown_Done() if pending is None else reconciler.Teardown_Pending(pending)


class Policy:
    def review(self, request: policy.Request) -> policy.Verdict:
        return _guarded(lambda: _review(request))


def _guarded(call: Callable[[], T]) -> T:
    try:
        _snapshot.resume()
        return call()
    except Failure as raised:
        failure = raised
    except BaseException as error:
        hint = "; import it at the top of the file" if isinstance(error, ModuleNotFoundError) else ""
        log.write(log.Level.ERROR, _text(_traceback.details(error) + hint))
        failure = Failure("PluginFailed", _traceback.summary(error) + hint)
    raise Err(types.Failure(_text(failure.reason), _text(failure.message), bool(failure.transient)))


class _Imports:
    def get(self, target: Ref) -> Json | None:
        found: Json | None = _parse(_read(cluster.get, _to_ref(target)))
        return found

    def select(self, query: _host.Query) -> list[Json]:
        if query.namespace is not None:
            scope = cluster.Scope_Namespace(_text(query.namespace))
        else:
            scope = cluster.Scope_AllNamespaces() if query.all_namespaces else cluster.Scope_ParentNamespace()
        asked = cluster.Query(_text(query.api_version), _text(query.kind), scope, _text(query.labels), query.extra)
        return [json.loads(found) for found in _read(cluster.select, asked)]

    def log(self, level: _host.Level, message: str) -> None:
        log.write(_case(log.Level, level), _text(message))

    def entropy(self, count: int) -> bytes:
        return bytes(entropy.bytes(count))


def _read(function: Callable[[Any], T], argument: object) -> T:
    try:
        return function(argument)
    except Err as refusal:
        raise _READ_ERRORS.get(type(refusal.value), MalformedRead)(refusal.value.value) from None


def _text(value: object) -> str:
    """The bindings trap, without a word of where, on anything but a string that is valid Unicode."""
    text = str(value)
    return text if text.isascii() else text.encode(errors="backslashreplace").decode()


def _parse(text: str | None) -> Any:
    return None if text is None else json.loads(text)


@cache
def _name(case: Enum) -> Any:
    return case.name.lower()


@cache
def _case(enum: type[Enum], name: str) -> Enum:
    return enum[name.upper().replace("-", "_")]


def _from_ref(ref: types.ObjectRef) -> Ref:
    return Ref(ref.api_version, ref.kind, ref.name, ref.namespace)


def _to_ref(ref: Ref) -> types.ObjectRef:
    namespace = None if ref.namespace is None else _text(ref.namespace)
    return types.ObjectRef(_text(ref.api_version), _text(ref.kind), namespace, _text(ref.name))


def _observed(given: types.Observed) -> Observed:
    children = [
        ObservedChild(_from_ref(child.target), _name(child.state), child.message, child.owned, child.retained)
        for child in given.children
    ]
    return Observed(_parse(given.parent), children, _parse(given.config), from_millis(given.now), _parse(given.extra))


def _desired(out: Desired | None) -> types.Desired | None:
    if out is None:
        return None
    return types.Desired(
        children=[_child(child) for child in out.children],
        pruning=_case(types.Pruning, out.pruning_mode),
        status=None if out.status_text is None else _text(out.status_text),
        conditions=[
            types.Condition(_text(each.type), each.status, _text(each.reason), _text(each.message))
            for each in out.conditions.values()
        ],
        events=[types.Event(bool(each.warning), _text(each.reason), _text(each.message)) for each in out.events],
        wake_at=None if out.wake_time is None else to_millis(out.wake_time),
        extra=out.extra_text,
    )


def _child(child: Child) -> types.Child:
    return types.Child(
        object=_text(child.text),
        write=_case(types.WriteMode, child.write),
        after=[_to_ref(ref) for ref in child.after],
        best_effort=bool(child.best_effort),
        adopt=bool(child.adopt),
        removal=_case(types.Removal, child.removal),
        orphan_dependents=_case(types.Orphaning, child.orphan_dependents),
        yields=[_text(path) for path in child.yields],
        readiness=None if child.readiness is None else _case(types.Readiness, child.readiness),
        generate=[types.GeneratedKey(_text(each.key), each.length, _text(each.revision)) for each in child.generated],
        extra=None if child.extra is None else dumps(child.extra),
    )


def _review(request: policy.Request) -> policy.Verdict:
    new, old = (None if text is None else Object(_parse(text)) for text in (request.object, request.old_object))
    review: Review = Review(
        origin=_name(request.origin),
        operation=_name(request.operation),
        target=_from_ref(request.target),
        subresource=request.subresource,
        object=new,
        old_object=old,
        user=_parse(request.user),
        config=_parse(request.config),
        now=from_millis(request.now),
        extra=_parse(request.extra),
    )
    verdict = _plugin._review(review)
    return policy.Verdict(
        violations=[_text(violation) for violation in verdict.violations],
        warnings=[_text(warning) for warning in verdict.warnings],
        mutated=None if verdict.mutated is None else dumps(verdict.mutated),
        extra=verdict.extra_text,
    )
