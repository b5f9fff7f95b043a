"""The imports of one call, answered from the store."""

from dataclasses import dataclass
from random import Random

from .._access import allows
from .._errors import Failure, ReadDenied
from .._host import Level, Query
from .._objects import Identity, Json, Object, Ref
from .._selector import matches
from ._store import Store


@dataclass
class Imports:
    store: Store
    access: Json
    random: Random
    lines: list[str]
    home: str
    parent: Identity | None = None

    def refusal(self, verb: str, key: Identity, *, leaves_home: bool = False) -> str | None:
        if not allows(self.access.get("objects", []), verb, key):
            return f"the plugin has no `{verb}` access to {key[1]}/{key[3] or '*'}"
        if self.home and (leaves_home or key[2] not in ("", self.home)) and not self.access.get("crossNamespace"):
            return f"a parent in {self.home} reaches no other namespace without cross_namespace=True"
        return None

    def require(self, verb: str, key: Identity) -> None:
        if refusal := self.refusal(verb, key):
            raise Failure("AccessDenied", refusal)

    def owns(self, key: Identity) -> bool:
        return key in self.store.owners and self.store.owners[key].parent == self.parent

    def get(self, target: Ref) -> Json | None:
        key = self.store.key(target, self.home)
        if key != self.parent and not self.owns(key) and (refusal := self.refusal("read", key)):
            raise ReadDenied(refusal)
        found = self.store.get(key)
        return None if found is None else found.json

    def select(self, query: Query) -> list[Json]:
        group, kind, namespace, _ = self.store.key(Ref(query.api_version, query.kind, "", query.namespace), self.home)
        wanted = "" if query.all_namespaces else namespace
        if refusal := self.refusal("read", (group, kind, wanted, ""), leaves_home=wanted != namespace):
            raise ReadDenied(refusal)
        matches(query.labels, {})
        keys = sorted(key for key in self.store.objects if key[:2] == (group, kind) and wanted in ("", key[2]))
        found: list[Object] = list(filter(None, map(self.store.get, keys)))
        return [each.json for each in found if matches(query.labels, each.labels)]

    def log(self, level: Level, message: str) -> None:
        self.lines.append(f"{level}: {message}")

    def entropy(self, count: int) -> bytes:
        return self.random.randbytes(count)
