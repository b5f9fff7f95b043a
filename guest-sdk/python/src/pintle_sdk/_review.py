"""What a policy is asked, and what it answers."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Generic, Literal

from ._data import decode, dumps, encode
from ._objects import Json, Object, Ref
from ._resource import Config, DefaultedGeneric, Spec

Operation = Literal["create", "update", "delete", "connect"]
Origin = Literal["admission", "plugin", "audit"]


@dataclass(frozen=True, kw_only=True)
class Review(DefaultedGeneric, Generic[Spec, Config]):
    """A request for a policy to judge. `object` is what would be stored, and a delete has none."""

    origin: Origin
    operation: Operation
    target: Ref
    subresource: str | None
    object: Object | None
    old_object: Object | None
    user: Json | None
    config: Config
    now: datetime
    extra: Any
    _spec_type: Any = Json

    @property
    def spec(self) -> Spec | None:
        """The decoded spec of `object`. One that does not decode refuses the request."""
        return None if self.object is None else decode(self._spec_type, self.object.get("spec") or {}, "spec")

    @property
    def changed_spec(self) -> Spec | None:
        """Like `spec`, but `None` for an update that leaves it alone, so that an invalid object can still leave."""
        is_same = self.object and self.old_object and self.object.get("spec") == self.old_object.get("spec")
        return None if is_same else self.spec


@dataclass
class Verdict:
    """A policy's answer. It allows the request unless it has a violation."""

    violations: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    mutated: Json | None = None
    extra_text: str | None = None

    def deny(self, violation: str) -> None:
        """Refuses the request. Raising `InvalidSpec` does so too."""
        self.violations.append(violation)

    def warn(self, warning: str) -> None:
        """Shows the requester a warning."""
        self.warnings.append(warning)

    def mutate(self, body: object) -> None:
        """At admission, stores this instead of the requested object. The policy needs `mutates=True`."""
        self.mutated = encode(body)

    def extra(self, options: object) -> None:
        """Options that a later host adds to the contract. A host refuses those that it does not know."""
        self.extra_text = dumps(options)
