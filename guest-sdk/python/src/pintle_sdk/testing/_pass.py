"""A small model of the host's pass over one parent: call, write a wave, call again, then prune."""

import json
from base64 import b64encode
from collections.abc import Callable
from graphlib import CycleError, TopologicalSorter
from string import ascii_letters, digits
from typing import cast

from .._desired import Child, Desired
from .._errors import Failure
from .._objects import Identity, Json, Ref, dig, overlay
from .._observed import ChildState, ObservedChild
from ._reads import Imports
from ._store import Ownership, merge_patch

_MAX_CALLS = 64

State = tuple[ChildState, str]


class Pass:
    def __init__(self, imports: Imports, parent: Identity, writes: list[str]) -> None:
        self._imports = imports
        self._store = imports.store
        self._parent = parent
        self._writes = writes
        self._listed: dict[Identity, Child] = {}
        self._states: dict[Identity, State] = {}

    def run(self, call: Callable[[list[ObservedChild]], Desired | None], *, is_leaving: bool) -> Desired | None:
        """Returns the last answer, or `None` once a teardown is done."""
        for _ in range(_MAX_CALLS):
            given, changes = self._observe(), self._store.changes
            if (out := call(given)) is None:
                self._prune(keep=set())
                return None
            self._write_wave(out)
            if self._store.changes == changes and self._observe() == given:
                # What `finalize` leaves out goes once it is done.
                if not is_leaving:
                    self._prune_by(out)
                return out
        raise Failure("NotSettling", "the plugin's answers keep changing")

    def unready(self) -> list[ObservedChild]:
        """The listed children that hold back the parent."""
        required = (key for key, child in self._listed.items() if not child.best_effort)
        return [self._describe(key) for key in required if self._states[key][0] != "ready"]

    def _owned(self) -> list[Identity]:
        return [key for key in self._store.owners if self._imports.owns(key)]

    def _observe(self) -> list[ObservedChild]:
        return [self._describe(key) for key in sorted({*self._owned(), *self._listed})]

    def _describe(self, key: Identity) -> ObservedChild:
        ownership = self._store.owners[key] if self._imports.owns(key) else None
        child = ownership.child if ownership else self._listed[key]
        state, message = self._states.get(key) or self._store.readiness(key)
        ref = Ref(child.ref.api_version, key[1], key[3], key[2] or None)
        return ObservedChild(ref, state, message, ownership is not None, bool(ownership and ownership.is_retained))

    def _key(self, ref: Ref) -> Identity:
        return self._store.key(ref, self._parent[2])

    def _check(self, out: Desired) -> list[Identity]:
        """Refuses a bad answer as a whole. Returns the children in the order of `after`."""
        self._listed, self._states = {}, {}
        for child in out.children:
            key = self._key(child.ref)
            if not (child.ref.api_version and child.ref.kind and child.ref.name):
                raise Failure("InvalidAnswer", "a child needs apiVersion, kind and metadata.name")
            if key in self._listed:
                raise Failure("DuplicateChild", f"{child.ref} is listed twice")
            if not child.write.startswith("patch"):
                self._imports.require("adopt" if child.adopt else "write", key)
            elif key != self._parent and not self._imports.owns(key):
                self._imports.require("patch", key)
            self._listed[key] = child
        graph = {key: [self._key(ref) for ref in child.after] for key, child in self._listed.items()}
        for child in out.children:
            if unlisted := [ref for ref in child.after if self._key(ref) not in graph]:
                raise Failure("InvalidAnswer", f"{child.ref} is after {unlisted[0]}, which is not listed")
        try:
            return list(TopologicalSorter(graph).static_order())
        except CycleError:
            raise Failure("DependencyCycle", "the children's `after` lists form a cycle") from None

    def _write_wave(self, out: Desired) -> None:
        written = set()
        for key in self._check(out):
            child, changes = self._listed[key], self._store.changes
            awaited = [ref for ref in child.after if self._key(ref) in written or not self._is_ready(ref)]
            if awaited and not self._is_current(key, child):
                self._states[key] = "waiting", f"waits for {awaited[0]}"
            elif key in self._store.refusals and not self._is_current(key, child):
                self._states[key] = "invalid", self._store.refusals[key]
            else:
                self._states[key] = self._write(key, child) or self._readiness(key, child)
            if self._store.changes != changes:
                written.add(key)
                self._writes.append(f"{child.write} {child.ref}")

    def _is_ready(self, ref: Ref) -> bool:
        return self._states[self._key(ref)][0] == "ready"

    def _is_current(self, key: Identity, child: Child) -> bool:
        if child.write in ("keep", "ensure"):
            return key in self._store.objects
        last = self._store.owners[key].child if self._imports.owns(key) else None
        return last is not None and child.write != "remove" and _form(last) == _form(child)

    def _readiness(self, key: Identity, child: Child) -> State:
        return (child.readiness, "") if child.readiness else self._store.readiness(key)

    def _write(self, key: Identity, child: Child) -> State | None:
        """Returns the child's state, unless that is up to the stored object."""
        live, is_ours = self._store.objects.get(key), self._imports.owns(key)
        match child.write:
            case "remove":
                if is_ours:
                    self._store.delete(key)
                return "ready", ""
            case "keep" | "patch" | "patch-status" if live is None:
                return "waiting", "it does not exist"
            case "patch" | "patch-status":
                self._store.put(key, cast(Json, merge_patch(live, json.loads(child.text))))
            case "keep" | "ensure" if live is not None:
                pass
            case _ if live and not is_ours and (key in self._store.owners or not child.adopt):
                return "conflict", "it exists, and is not this parent's"
            case _:
                if not self._is_current(key, child):
                    self._store.apply(key, self._with_generated(key, child))
                self._store.owners[key] = Ownership(self._parent, child)
        return None

    def _with_generated(self, key: Identity, child: Child) -> Json:
        body: Json = json.loads(child.text)
        earlier = self._store.owners[key].child.generated if key in self._store.owners else child.generated
        for generated in child.generated:
            is_same = any((each.key, each.revision) == (generated.key, generated.revision) for each in earlier)
            stored = dig(self._store.objects.get(key), "data", generated.key) if is_same else None
            fresh = "".join(self._imports.random.choices(ascii_letters + digits, k=generated.length))
            body = overlay(body, {"data": {generated.key: stored or _base64(fresh)}})
        if key[:2] == ("", "Secret") and (plain := body.pop("stringData", None)):
            body = overlay(body, {"data": {name: _base64(value) for name, value in plain.items()}})
        return body

    def _prune_by(self, out: Desired) -> None:
        if not self._listed and out.pruning_mode == "unlisted" and self._prunable(keep=set()):
            raise Failure(
                "EmptyAnswer", 'the answer lists no child: to remove them all, call out.pruning("allow-empty")'
            )
        is_written = all(child.state in ("progressing", "failed") for child in self.unready())
        if is_written and out.pruning_mode != "hold":
            self._prune(keep=set(self._listed))

    def _prunable(self, keep: set[Identity]) -> list[Identity]:
        return [key for key in self._owned() if key not in keep and not self._store.owners[key].is_retained]

    def _prune(self, keep: set[Identity]) -> None:
        for key in reversed(self._prunable(keep)):
            self._store.delete(key)
            self._writes.append(f"delete {key[1]}/{key[3]}")


def _form(child: Child) -> object:
    return json.loads(child.text), child.generated


def _base64(text: str) -> str:
    return b64encode(text.encode()).decode()
