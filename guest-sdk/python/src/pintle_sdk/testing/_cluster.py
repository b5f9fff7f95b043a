"""What a test does to a fake cluster, and what it sees there."""

import json
from collections.abc import Mapping
from datetime import datetime, timedelta
from random import Random
from typing import Any, cast

from .._access import allows
from .._data import encode
from .._desired import Desired
from .._errors import Failure
from .._host import connected
from .._objects import Condition, Event, Identity, Json, Object, Ref, Target, dig
from .._observed import ChildState, Observed, ObservedChild
from .._plugin import Departure, Plugin
from .._review import Operation, Review, Verdict
from .._selector import matches
from .._time import format_time
from ._pass import Pass
from ._reads import Imports
from ._store import Store, merge_patch

_MAX_ROUNDS = 64
_IDENTITY = ("apiVersion", "kind", "metadata.name", "metadata.namespace", "metadata.uid")
_TROUBLES = {"invalid": "ChildInvalid", "conflict": "ChildConflict", "failed": "ChildFailed"}


class Cluster:
    """Objects in memory, and a model of the host that runs a plugin on them.

    A target without a namespace is in `default`. An exception other than `Failure` comes out of `settle` as it is.
    """

    def __init__(self, plugin: Plugin, config: object = None, *, auto_ready: bool = False) -> None:
        self.config = config
        self._plugin = plugin
        self._manifest = encode(plugin.manifest())
        self._store = Store(self._manifest.get("crds", []))
        self._store.auto_ready = auto_ready
        self._random = Random(0)
        self._served: set[Identity] = set()
        self._wakes: dict[Identity, datetime] = {}
        self._events: dict[Identity, list[Event]] = {}
        self._writes: list[str] = []
        self._log: list[str] = []

    def apply(self, body: object) -> Ref:
        """Stores an object, in place of an earlier one. A stored status stays, unless one is given."""
        plain = encode(body)
        self._store.apply(self._store.key(plain), plain)
        return self.object(plain).ref

    def edit(self, target: Target, patch: Mapping[str, Any]) -> None:
        """Merges fields into an object, its status included. `None` removes one."""
        self._store.put(self._store.key(target), cast(Json, merge_patch(self.object(target).json, encode(patch))))

    def delete(self, target: Target) -> None:
        """Deletes an object. A parent stays until `settle` has torn it down."""
        key = self._store.key(self.object(target))
        if key in self._served:
            self.edit(target, {"metadata": {"deletionTimestamp": format_time(self.now)}})
        else:
            self._store.delete(key)

    def make_ready(self, target: Target) -> None:
        """Makes an object count as ready, until more than its metadata or status changes."""
        self._judge(target, "ready", "")

    def make_failed(self, target: Target, message: str = "") -> None:
        """Like `make_ready`, for a failure."""
        self._judge(target, "failed", message)

    def _judge(self, target: Target, state: ChildState, message: str) -> None:
        self._store.verdicts[self._store.key(self.object(target))] = state, message

    def refuse(self, target: Target, message: str) -> None:
        """Has the API server refuse every write of a child, until `accept`."""
        self._store.refusals[self._store.key(target)] = message

    def accept(self, target: Target) -> None:
        del self._store.refusals[self._store.key(target)]

    def settle(self) -> None:
        """Reconciles every parent until nothing changes any more."""
        for _ in range(_MAX_ROUNDS):
            changes = self._store.changes
            for key in sorted(self._store.objects):
                for entry in self._manifest.get("parents", []):
                    if key in self._store.objects and key[:2] == (
                        entry["apiVersion"].rpartition("/")[0],
                        entry["kind"],
                    ):
                        self._visit(key, entry)
            if self._store.changes == changes:
                return
        raise AssertionError(f"the plugin never settles; its last writes: {', '.join(self._writes[-3:])}")

    def advance(self, duration: timedelta) -> None:
        """Moves the clock on, and settles at each time on the way that the plugin has asked for."""
        end = self.now + duration
        self.settle()
        while self.now < end:
            self._store.now = min(self.next_wake or end, end)
            self.settle()

    def review(self, body: object, operation: Operation | None = None, *, user: Json | None = None) -> Verdict:
        """Asks the policies, as admission would. It is by default an update if the object exists. Nothing is stored.

        Where a host would count the policy as failed, this raises a `Failure`.
        """
        new = Object(encode(body))
        key, old = self._store.key(new), self.get(new)
        request: Review = Review(
            origin="admission",
            operation=operation or ("update" if old else "create"),
            target=Ref(new.ref.api_version, key[1], key[3], key[2] or None),
            subresource=None,
            object=None if operation == "delete" else new,
            old_object=old,
            user=user,
            config=encode(self.config or {}),
            now=self.now,
            extra=None,
        )
        with connected(self._imports(key[2], None)):
            verdict = self._plugin._review(request)
        # A policy may have changed the request's own object, so the original is made again.
        verdict.mutated = self._mutation(key, encode(body), verdict.mutated) if request.object else None
        return verdict

    def _mutation(self, key: Identity, original: Json, mutated: Json | None) -> Json | None:
        if mutated is None or mutated == original:
            return None
        for path in _IDENTITY:
            if dig(mutated, *path.split(".")) != dig(original, *path.split(".")):
                raise Failure("InvalidAnswer", f"the mutation changes {path}: keep the object's identity")
        if not allows(self._manifest.get("access", {}).get("objects", []), "mutate", key):
            raise Failure("AccessDenied", f"the policy returned a changed {key[1]} without mutates=True")
        return mutated

    def _imports(self, home: str, parent: Identity | None) -> Imports:
        return Imports(self._store, self._manifest.get("access", {}), self._random, self._log, home, parent)

    def _visit(self, key: Identity, entry: Json) -> None:
        parent = Object(encode(self._store.objects[key]))
        selectors = {"labelSelector": parent.labels, "annotationSelector": parent.annotations}
        is_selected = all(matches(entry.get(name, ""), values) for name, values in selectors.items())
        if not is_selected and key not in self._served:
            return
        why: Departure | None = "deleted" if parent.is_terminating else None if is_selected else "deselected"
        self._served.add(key)
        self._wakes.pop(key, None)
        imports, changes = self._imports(key[2], key), self._store.changes
        this_pass = Pass(imports, key, self._writes)

        def call(children: list[ObservedChild]) -> Desired | None:
            if why and not entry.get("finalize", True):
                return None
            observed = Observed(encode(self._store.objects[key]), children, encode(self.config or {}), self.now)
            with connected(imports):
                return self._plugin._call(observed, why)

        is_owner = entry.get("role") != "decorator"
        try:
            out = this_pass.run(call, is_leaving=why is not None)
            if out and not is_owner and (out.status_text or out.conditions):
                raise Failure("InvalidAnswer", "a decorator returns no status and no conditions")
        except Failure as failure:
            self._record(key, [Event(failure.reason, failure.message, warning=True)])
            if is_owner:
                conditions = _host_conditions(failure.reason, failure.message, is_stalled=not failure.transient)
                self._set_status(key, parent.get("status") or {}, conditions)
            return
        if out is None:
            self._served.remove(key)
            if why == "deleted":
                self._store.delete(key)
            return
        if is_owner:
            own = [] if "Ready" in out.conditions else _summary(this_pass.unready(), is_leaving=why is not None)
            self._set_status(key, json.loads(out.status_text or "{}"), [*out.conditions.values(), *own])
        if self._store.changes != changes:
            self._record(key, out.events)
        if out.wake_time and out.wake_time > self.now:
            self._wakes[key] = out.wake_time

    def _set_status(self, key: Identity, status: Json, conditions: list[Condition]) -> None:
        parent = Object(self._store.objects[key])
        seen = {"observedGeneration": parent.generation}
        stored = [
            encode(each) | seen | {"status": "Unknown" if each.status is None else str(each.status)}
            for each in conditions
        ]
        if self._store.put(key, parent.json | {"status": status | seen | {"conditions": stored}}):
            self._writes.append(f"status {parent.ref}")

    def _record(self, key: Identity, events: list[Event]) -> None:
        recorded = self._events.setdefault(key, [])
        recorded.extend(event for event in events if event not in recorded)

    @property
    def now(self) -> datetime:
        """The clock, which starts in 2030 and moves only by `advance`."""
        return self._store.now

    @property
    def next_wake(self) -> datetime | None:
        """The earliest time for which the plugin has asked to be called."""
        return min(self._wakes.values(), default=None)

    def get(self, target: Target) -> Object | None:
        """A copy of an object, if it exists."""
        return self._store.get(self._store.key(target))

    def children(self, parent: Target) -> list[str]:
        """A parent's children as `Kind/name`, sorted."""
        key = self._store.key(parent)
        return sorted(str(owned.child.ref) for owned in self._store.owners.values() if owned.parent == key)

    def condition(self, target: Target, type: str) -> Condition:
        """A condition that must exist."""
        if (found := self.object(target).condition(type)) is None:
            raise AssertionError(f"{Ref.of(target)} has no {type} condition")
        return found

    def events(self, parent: Target) -> list[Event]:
        """The events on a parent, without repeats."""
        return list(self._events.get(self._store.key(parent), []))

    def take_writes(self) -> list[str]:
        """The host's writes since the last call, such as `apply Service/web`, `delete Job/old` or `status App/web`."""
        taken, self._writes = self._writes, []
        return taken

    def take_log(self) -> list[str]:
        """The plugin's log since the last call, as `level: message`."""
        taken, self._log = self._log, []
        return taken

    def object(self, target: Target) -> Object:
        """Like `get`, for an object that must exist."""
        if (found := self.get(target)) is None:
            raise AssertionError(f"{Ref.of(target)} does not exist")
        return found


def _summary(unready: list[ObservedChild], *, is_leaving: bool) -> list[Condition]:
    if troubled := next((child for child in unready if child.state in _TROUBLES), None):
        return _host_conditions(_TROUBLES[troubled.state], f"{troubled.ref}: {troubled.message}", is_stalled=True)
    message = f"{unready[0].ref}: {unready[0].message or unready[0].state}" if unready else ""
    return _host_conditions("Finalizing" if is_leaving else "Progressing" if unready else "Ready", message)


def _host_conditions(reason: str, message: str, *, is_stalled: bool = False) -> list[Condition]:
    is_ready = reason == "Ready" and not is_stalled
    statuses = {"Ready": is_ready, "Reconciling": not is_ready and not is_stalled, "Stalled": is_stalled}
    return [Condition(type, status, reason, message) for type, status in statuses.items()]
