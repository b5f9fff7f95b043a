"""The objects of a fake cluster, and what an API server and its controllers would know about them."""

from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import count

from .._data import encode
from .._desired import Child
from .._objects import Identity, Json, Object, Ref, Target, dig
from .._observed import ChildState
from .._time import format_time

_CLUSTER_SCOPED = """
    APIService CSIDriver ClusterRole ClusterRoleBinding CustomResourceDefinition IngressClass
    MutatingWebhookConfiguration Namespace Node PersistentVolume PriorityClass RuntimeClass StorageClass
    ValidatingAdmissionPolicy ValidatingAdmissionPolicyBinding ValidatingWebhookConfiguration
""".split()
_WORKLOADS = ("DaemonSet", "Deployment", "Job", "Pod", "ReplicaSet", "StatefulSet")
_RETAINED = ("CustomResourceDefinition", "Namespace", "PersistentVolume", "PersistentVolumeClaim")
_SERVER_FIELDS = ("uid", "generation", "creationTimestamp", "deletionTimestamp")


@dataclass
class Ownership:
    """Whose child an object is, and how it was last listed."""

    parent: Identity
    child: Child

    @property
    def is_retained(self) -> bool:
        by_kind = self.child.ref.kind in _RETAINED or bool(self.child.generated)
        return self.child.removal == "retain" or (self.child.removal == "by-kind" and by_kind)


class Store:
    def __init__(self, crds: list[Json]) -> None:
        self.objects: dict[Identity, Json] = {}
        self.owners: dict[Identity, Ownership] = {}
        self.verdicts: dict[Identity, tuple[ChildState, str]] = {}
        self.refusals: dict[Identity, str] = {}
        self.now = datetime(2030, 1, 1, tzinfo=UTC)
        self.auto_ready = False
        self.changes = 0
        self._crds = crds
        self._serials = count(1)

    def key(self, target: Target, home: str = "default") -> Identity:
        group, kind, namespace, name = Ref.of(target).identity(home)
        return group, kind, "" if self._is_cluster_scoped(group, kind) else namespace, name

    def _is_cluster_scoped(self, group: str, kind: str) -> bool:
        stored = (body for key, body in self.objects.items() if key[1] == "CustomResourceDefinition")
        for crd in [*self._crds, *stored]:
            if (dig(crd, "spec", "group"), dig(crd, "spec", "names", "kind")) == (group, kind):
                return bool(dig(crd, "spec", "scope") == "Cluster")
        return kind in _CLUSTER_SCOPED

    def get(self, key: Identity) -> Object | None:
        return Object(encode(self.objects[key])) if key in self.objects else None

    def put(self, key: Identity, given: Json) -> bool:
        """Stores an object as a whole, and tells whether that changed anything."""
        body, old = encode(given), self.objects.get(key)
        metadata = body.setdefault("metadata", {})
        created = metadata.get("creationTimestamp") or format_time(self.now.replace(microsecond=0))
        first = {"generation": 1, "creationTimestamp": created}
        kept = old["metadata"] if old else first | {"uid": f"uid-{next(self._serials)}"}
        metadata |= {field: kept[field] for field in _SERVER_FIELDS if field in kept}
        metadata["namespace"] = key[2]
        if not key[2]:
            del metadata["namespace"]
        if old and _content(old) != _content(body):
            metadata["generation"] += 1
            self.verdicts.pop(key, None)
        self.objects[key] = body
        self.changes += body != old
        return bool(body != old)

    def apply(self, key: Identity, body: Json) -> bool:
        """Like `put`, but a stored status stays."""
        status = dig(self.objects.get(key), "status")
        return self.put(key, body if status is None else {"status": status} | body)

    def delete(self, key: Identity) -> None:
        del self.objects[key]
        for table in (self.owners, self.verdicts):
            table.pop(key, None)
        self.changes += 1

    def readiness(self, key: Identity) -> tuple[ChildState, str]:
        if key in self.verdicts:
            return self.verdicts[key]
        stored = Object(self.objects[key])
        if condition := stored.condition("Ready"):
            return ("ready", "") if stored.is_true("Ready") else ("progressing", condition.message)
        return ("progressing", "") if key[1] in _WORKLOADS and not self.auto_ready else ("ready", "")


def _content(body: Json) -> Json:
    return {field: value for field, value in body.items() if field not in ("metadata", "status")}


def merge_patch(base: object, patch: object) -> object:
    """Merges objects field by field, and removes the fields that are given as `None`."""
    if not isinstance(patch, dict):
        return patch
    merged = dict(base) if isinstance(base, dict) else {}
    for field, value in patch.items():
        merged[field] = merge_patch(merged.get(field), value)
        if value is None:
            del merged[field]
    return merged
