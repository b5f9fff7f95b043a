"""Objects from the cluster, and references to them."""

from base64 import b64decode
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Protocol, TypeAlias, TypeVar

from ._data import decode

T = TypeVar("T")

Json: TypeAlias = dict[str, Any]
"""A JSON object."""

Identity: TypeAlias = tuple[str, str, str, str]
"""Group, kind, namespace and name: what makes two references the same."""

# The test for an abstract class is slow, and nearly every mapping is a dict.
_MAPPINGS = (dict, Mapping)


def dig(value: object, *path: str) -> Any:
    for step in path:
        value = value.get(step) if isinstance(value, _MAPPINGS) else None
    return value


@dataclass(frozen=True)
class Ref:
    """The identity of an object. Without a namespace it is in the parent's, or cluster-scoped."""

    api_version: str
    kind: str
    name: str
    namespace: str | None = None

    @staticmethod
    def of(target: "Target") -> "Ref":
        """The identity of a child, an object or a manifest. A part that a manifest lacks is empty."""
        if isinstance(target, Ref):
            return target
        if isinstance(target, _MAPPINGS):
            name, namespace = dig(target, "metadata", "name"), dig(target, "metadata", "namespace")
            api_version, kind = target.get("apiVersion"), target.get("kind")
            return Ref(str(api_version or ""), str(kind or ""), str(name or ""), str(namespace) if namespace else None)
        return target.ref

    @property
    def group(self) -> str:
        """The API group, which is empty for the core group."""
        return self.api_version.rpartition("/")[0]

    def identity(self, home: str = "") -> Identity:
        return self.group, self.kind, self.namespace or home, self.name

    def stub(self) -> Json:
        """The least object that has this identity."""
        metadata = {"name": self.name} | ({"namespace": self.namespace} if self.namespace else {})
        return {"apiVersion": self.api_version, "kind": self.kind, "metadata": metadata}

    def __str__(self) -> str:
        return f"{self.kind}/{self.name}"


class _HasRef(Protocol):
    @property
    def ref(self) -> Ref: ...


Target: TypeAlias = Ref | _HasRef | Mapping[str, Any]
"""Whatever names an object: a `Ref`, a `Child`, an `ObservedChild`, an `Object` or a manifest."""


@dataclass(frozen=True)
class Condition:
    """A condition. A status of `None` is `Unknown`."""

    type: str
    status: bool | None
    reason: str
    message: str = ""


@dataclass(frozen=True)
class Event:
    """An event on the parent."""

    reason: str
    message: str = ""
    warning: bool = False


class Object(Mapping[str, Any]):
    """An object from the cluster, which can be indexed like its JSON."""

    def __init__(self, json: Json) -> None:
        self.json = json

    def __getitem__(self, key: str) -> Any:
        return self.json[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self.json)

    def __len__(self) -> int:
        return len(self.json)

    def __repr__(self) -> str:
        # The body may be a Secret's.
        return f"<{self.ref}>"

    def at(self, *path: str) -> Any:
        """The value at a path of keys, or `None`: `at("status", "readyReplicas")`."""
        return dig(self.json, *path)

    @property
    def ref(self) -> Ref:
        return Ref.of(self.json)

    @property
    def name(self) -> str:
        return self.at("metadata", "name") or ""

    @property
    def namespace(self) -> str:
        """Empty for a cluster-scoped object."""
        return self.at("metadata", "namespace") or ""

    @property
    def uid(self) -> str:
        return self.at("metadata", "uid") or ""

    @property
    def generation(self) -> int:
        """0 for a kind that has none."""
        return self.at("metadata", "generation") or 0

    @property
    def created(self) -> datetime:
        """To the second, so sort by `(created, name)`. An object that was never stored counts as the youngest."""
        return datetime.fromisoformat(self.at("metadata", "creationTimestamp") or "9999-12-31T23:59:59Z")

    @property
    def labels(self) -> dict[str, str]:
        return self.at("metadata", "labels") or {}

    @property
    def annotations(self) -> dict[str, str]:
        return self.at("metadata", "annotations") or {}

    @property
    def is_terminating(self) -> bool:
        return self.at("metadata", "deletionTimestamp") is not None

    def status(self, cls: type[T]) -> T:
        """The stored status as a dataclass. It starts out empty, so give every field a default."""
        return decode(cls, self.at("status") or {}, "status")

    def condition(self, type: str) -> Condition | None:
        """The stored condition of this type."""
        if not (stored := self._stored_condition(type)):
            return None
        status = {"True": True, "False": False}.get(stored.get("status", ""))
        return Condition(type, status, stored.get("reason", ""), stored.get("message", ""))

    def is_true(self, type: str) -> bool:
        """Whether the stored condition of this type is true, and is not about an earlier generation."""
        stored = self._stored_condition(type)
        return stored.get("status") == "True" and stored.get("observedGeneration", self.generation) >= self.generation

    def _stored_condition(self, type: str) -> Json:
        return next((stored for stored in self.at("status", "conditions") or [] if dig(stored, "type") == type), {})

    def secret_bytes(self, key: str) -> bytes | None:
        """One value of a Secret's `data`, decoded."""
        value = self.at("data", key)
        return None if value is None else b64decode(value)

    def secret_text(self, key: str) -> str | None:
        """Like `secret_bytes`, for a value that must be UTF-8."""
        value = self.secret_bytes(key)
        return None if value is None else value.decode()


def overlay(base: Json, over: Mapping[str, Any]) -> Json:
    """Merges objects field by field. Any other value replaces what was there."""
    merged = dict(base)
    for key, value in over.items():
        both_objects = isinstance(value, dict) and isinstance(base.get(key), dict)
        merged[key] = overlay(base[key], value) if both_objects else value
    return merged
