"""The answer of a call."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any, Literal, Self, TypedDict, Unpack

from ._data import dumps, encode
from ._errors import check_choice
from ._objects import Condition, Event, Ref, Target, overlay
from ._observed import Parent
from ._time import with_zone

WriteMode = Literal["apply", "replace", "ensure", "patch", "patch-status", "keep", "remove"]
Removal = Literal["by-kind", "delete", "delete-after-finalize", "retain"]
Orphaning = Literal["never", "on-replace", "always"]
Readiness = Literal["progressing", "ready", "failed"]
Pruning = Literal["unlisted", "allow-empty", "hold"]

_CHOICES = {"write": WriteMode, "removal": Removal, "orphan_dependents": Orphaning, "readiness": Readiness}


@dataclass(frozen=True)
class GeneratedKey:
    """A key of a Secret for which the host makes up a value, once for each revision."""

    key: str
    length: int = 32
    revision: str = ""


class ChildOptions(TypedDict, total=False):
    """The options of a child. The contract says what each means."""

    write: WriteMode
    after: Iterable[Target]
    best_effort: bool
    adopt: bool
    removal: Removal
    orphan_dependents: Orphaning
    yields: Sequence[str]
    readiness: Readiness | None
    extra: object


class Child:
    """A listed child. Change its options with `set`."""

    def __init__(self, text: str, ref: Ref) -> None:
        self.text = text
        self.ref = ref
        self.write: WriteMode = "apply"
        self.after: list[Ref] = []
        self.best_effort = False
        self.adopt = False
        self.removal: Removal = "by-kind"
        self.orphan_dependents: Orphaning = "never"
        self.yields: list[str] = []
        self.readiness: Readiness | None = None
        self.generated: list[GeneratedKey] = []
        self.extra: object = None

    def set(self, **options: Unpack[ChildOptions]) -> Self:
        """Sets options, in place of their earlier values."""
        given: dict[str, Any] = dict(options)
        for name, value in given.items():
            if name not in ChildOptions.__optional_keys__:
                raise TypeError(
                    f"a child has no option {name!r}: choose from {', '.join(ChildOptions.__annotations__)}"
                )
            if name in _CHOICES and (name, value) != ("readiness", None):
                check_choice(name, value, _CHOICES[name])
            if name in ("after", "yields"):
                if isinstance(value, str | Mapping) or not isinstance(value, Iterable):
                    raise TypeError(f"{name} takes a list: write {name}=[...]")
                value = [Ref.of(item) if name == "after" else str(item) for item in value]
            setattr(self, name, value)
        return self

    def generate(self, key: str, length: int = 32, revision: str = "") -> Self:
        """Has the host make up so many letters and digits for a key of this Secret. A new revision gets new ones."""
        if not isinstance(length, int) or not 0 <= length < 2**32:
            raise ValueError(f"cannot generate a value of length {length!r}")
        self.generated.append(GeneratedKey(key, length, revision))
        return self

    def __repr__(self) -> str:
        return f"<{self.write} {self.ref}>"


class Desired:
    """All that should hold for one parent. A child that is not listed is pruned.

    Objects and statuses are dicts or dataclasses. They are encoded at once, so a later change to one is not seen.
    """

    def __init__(self, parent: Parent[Any, Any]) -> None:
        self._parent = parent
        self._keeps_rest = False
        self._condition_events: dict[str, Event | None] = {}
        self.children: list[Child] = []
        self.pruning_mode: Pruning = "unlisted"
        self.status_text: str | None = None
        self.conditions: dict[str, Condition] = {}
        self.events: list[Event] = []
        self.wake_time: datetime | None = None
        self.extra_text: str | None = None

    def add(self, body: object, **options: Unpack[ChildOptions]) -> Child:
        """Lists a child. Its namespace is by default the parent's."""
        text = dumps(body)
        return self._list(text, body if isinstance(body, dict) else json.loads(text), options)

    def add_raw(self, text: str, **options: Unpack[ChildOptions]) -> Child:
        """Lists a child as text that goes to the host unchecked, for JSON that is encoded already."""
        try:
            body = json.loads(text)
        except (ValueError, RecursionError):
            body = None
        return self._list(text, body, options)

    def _list(self, text: str, body: object, options: ChildOptions) -> Child:
        self.children.append(Child(text, Ref.of(body if isinstance(body, dict) else {})).set(**options))
        return self.children[-1]

    def keep(self, target: Target, **options: Unpack[ChildOptions]) -> Child:
        """Leaves a child as it is, present or not: no create, no change, no pruning."""
        return self.add(Ref.of(target).stub(), **options).set(write="keep")

    def remove(self, target: Target, **options: Unpack[ChildOptions]) -> Child:
        """Deletes a child, also while pruning is held. It is ready once it is gone."""
        return self.add(Ref.of(target).stub(), **options).set(write="remove")

    def patch(self, target: Target, fields: Mapping[str, Any], **options: Unpack[ChildOptions]) -> Child:
        """Sets some fields of an existing object, and removes those given as `None`.

        An object that is neither a child nor the parent needs `patches` access.
        """
        return self.add(overlay(encode(fields), Ref.of(target).stub()), **options).set(write="patch")

    def patch_status(self, target: Target, status: object, **options: Unpack[ChildOptions]) -> Child:
        """Like `patch`, for fields of the status of an object that is not the parent."""
        return self.patch(target, {"status": status}, **options).set(write="patch-status")

    def keep_rest(self) -> None:
        """Keeps every existing child that the finished answer does not list, but for those retained anyway."""
        self._keeps_rest = True

    def freeze(self) -> None:
        """Forgets the children listed so far, keeps those that exist, and holds pruning."""
        self.children.clear()
        self.keep_rest()
        self.pruning("hold")

    def pruning(self, mode: Pruning) -> None:
        """What becomes of children that are not listed."""
        check_choice("pruning", mode, Pruning)
        self.pruning_mode = mode

    def status(self, status: object) -> None:
        """The parent's whole status, except for its conditions. A decorator sets none."""
        self.status_text = dumps(status)

    def status_raw(self, text: str) -> None:
        """Sets the status as text that goes to the host unchecked."""
        self.status_text = text

    def condition(
        self, type: str, status: bool | None, reason: str, message: str = "", *, event: Event | None = None
    ) -> None:
        """Sets a condition. A plugin that sets `Ready` owns the conditions.

        The event is recorded only if the stored condition has another status or reason.
        """
        if not isinstance(status, bool | None):
            raise TypeError(f"a condition's status is True, False or None, not {status!r}")
        self.conditions[type] = Condition(type, status, reason, message)
        stored = self._parent.condition(type)
        is_news = stored is None or (stored.status, stored.reason) != (status, reason)
        self._condition_events[type] = event if is_news else None

    def event(self, reason: str, message: str = "", *, warning: bool = False) -> None:
        """Records an event if this pass writes anything."""
        self.events.append(Event(reason, message, warning))

    def wake_at(self, time: datetime) -> None:
        """Asks for a call at this time, whether or not anything changes. The earliest time wins."""
        self.wake_time = min(with_zone(time), self.wake_time or with_zone(time))

    def wake_after(self, delay: timedelta) -> None:
        """Like `wake_at`, from now."""
        self.wake_at(self._parent.now + delay)

    def extra(self, options: object) -> None:
        """Options that a later host adds to the contract. A host refuses those that it does not know."""
        self.extra_text = dumps(options)

    def _finish(self) -> Self:
        if self._keeps_rest:
            listed = {self._parent.child(child) for child in self.children}
            for child in self._parent.children:
                if child.owned and not child.retained and child not in listed:
                    self.keep(child)
        self.events.extend(filter(None, self._condition_events.values()))
        return self
