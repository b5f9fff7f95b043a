"""The input of a call: the parent, its children, the configuration and the time."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Generic, Literal

from . import cluster
from ._objects import Json, Object, Ref, Target
from ._resource import Config, Resource, Spec

ChildState = Literal["waiting", "invalid", "conflict", "retrying", "progressing", "ready", "failed", "terminating"]


@dataclass(frozen=True)
class ObservedChild:
    """A child that exists, or that the previous answer of this pass listed."""

    ref: Ref
    state: ChildState
    message: str = ""
    owned: bool = False
    retained: bool = False


@dataclass(frozen=True)
class Observed:
    parent: Json
    children: Iterable[ObservedChild]
    config: object
    now: datetime
    extra: Any = None


class Parent(Resource[Spec], Generic[Spec, Config]):
    """What a hook is given: the stored object, with its decoded `spec`, its `children`, the `config` and `now`.

    In the first call of a pass, a child's state describes the live object alone: `ready` may be about the previous
    spec. The host calls again after each wave of writes. To order writes, use a child's `after`.
    """

    def __init__(self, observed: Observed, spec: Spec, config: Config) -> None:
        super().__init__(observed.parent, type(spec))
        self.spec = spec
        self.config = config
        self.now = observed.now
        self.extra = observed.extra
        self.children = sorted(observed.children, key=lambda child: child.ref.identity())
        self._by_identity = {child.ref.identity(): child for child in self.children}

    def child(self, target: Target) -> ObservedChild | None:
        """One of `children`."""
        group, kind, namespace, name = Ref.of(target).identity(self.namespace)
        # Only the host knows which kinds are cluster-scoped, and it gives those no namespace.
        return self._by_identity.get((group, kind, namespace, name)) or self._by_identity.get((group, kind, "", name))

    def state(self, target: Target) -> ChildState:
        """A child's state. One that the host does not know yet is `waiting`."""
        child = self.child(target)
        return child.state if child else "waiting"

    def is_ready(self, target: Target) -> bool:
        return self.state(target) == "ready"

    def owns(self, target: Target) -> bool:
        """Whether this object exists and is this parent's."""
        child = self.child(target)
        return child is not None and child.owned

    def live(self, target: Target) -> Object | None:
        """The body of a child, if it exists and is this parent's. It needs no `reads` access."""
        return cluster.get(target) if self.owns(target) else None
