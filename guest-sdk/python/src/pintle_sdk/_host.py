"""The imports of the contract, which lead to the real host or to a test's."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Literal, Protocol

from ._objects import Json, Ref

Level = Literal["debug", "info", "warn", "error"]


@dataclass(frozen=True)
class Query:
    api_version: str
    kind: str
    labels: str
    namespace: str | None
    all_namespaces: bool
    extra: str | None


class Host(Protocol):
    def get(self, target: Ref) -> Json | None: ...
    def select(self, query: Query) -> list[Json]: ...
    def log(self, level: Level, message: str) -> None: ...
    def entropy(self, count: int) -> bytes: ...


current: Host | None = None


def host() -> Host:
    if current is None:
        raise RuntimeError("the host can be reached only while a hook runs: in a test, use pintle_sdk.testing.Cluster")
    return current


@contextmanager
def connected(to: Host) -> Iterator[None]:
    global current
    previous, current = current, to
    try:
        yield
    finally:
        current = previous
