"""A plugin: its hooks, the manifest that follows from them, and the way from a call to a hook."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, TypeAlias, TypedDict, TypeVar, Unpack, overload

from . import _access
from ._access import Entry, Only
from ._crd import Kind, kind_of
from ._data import decode, encode
from ._desired import Desired
from ._errors import Failure, InvalidSpec, check_choice
from ._objects import Json, Object, Ref
from ._observed import Observed, Parent
from ._review import Operation, Review, Verdict
from ._schema import schema_of

Departure = Literal["deleted", "deselected"]
Teardown = Literal["pending", "done"]

_WRITES: Sequence[Operation] = ("create", "update")

S = TypeVar("S")
Reconcile: TypeAlias = Callable[[Parent[S, Any], Desired], None]
Finalize: TypeAlias = Callable[[Parent[S, Any], Departure, Desired], Teardown]
Judge: TypeAlias = Callable[[Review[S, Any], Verdict], None]


@dataclass
class _Reconciler:
    kind: Kind
    entry: Json
    reconcile: Reconcile[Any]
    finalize: Finalize[Any] | None = None


@dataclass
class _Policy:
    rules: list[Json]
    spec: Any
    judge: Judge[Any]
    operations: Sequence[Operation]
    subresources: Sequence[str]
    reads: list[Json]

    def is_for(self, request: Review[Any, Any]) -> bool:
        return (
            request.operation in self.operations
            and request.subresource in (None, *self.subresources)
            and _access.allows(self.rules, "review", request.target.identity())
        )


class _ReviewOptions(TypedDict, total=False):
    mutates: bool
    reads: Sequence[Entry]
    cross_namespace: bool
    operations: Sequence[Operation]
    subresources: Sequence[str]


class Plugin:
    """A plugin, whose methods decorate its hooks. `pintle build` looks for one in the variable `plugin`.

    `config` is the dataclass of its configuration, whose schema refuses unknown keys.
    """

    def __init__(self, name: str, version: str, *, config: type | None = None) -> None:
        self.name = name
        self.version = version
        self._config = config
        self._reconcilers: dict[tuple[str, str], _Reconciler] = {}
        self._policies: list[_Policy] = []
        self._defined: list[Kind] = []
        self._rules: list[Json] = []
        self._cross_namespace = False
        self._given_manifest: Json | None = None

    @classmethod
    def from_manifest(
        cls,
        manifest: Mapping[str, Any],
        *,
        reconcile: Reconcile[Json] | None = None,
        finalize: Finalize[Json] | None = None,
        review: Judge[Json] | None = None,
    ) -> "Plugin":
        """A plugin whose manifest is plain data. The hooks serve all its kinds, with spec and config as JSON.

        The manifest's `hooks` may be left out.
        """
        plugin = cls(manifest["name"], manifest["version"])
        given = {"reconcile": reconcile, "finalize": finalize, "review": review}
        plugin._given_manifest = {"hooks": [name for name, hook in given.items() if hook], **encode(manifest)}
        if missing := [name for name in plugin._given_manifest["hooks"] if not given.get(name)]:
            raise ValueError(f"the manifest names the hook {missing[0]!r}: pass a function for it")
        if reconcile:
            for entry in manifest.get("parents", []):
                kind = Kind(entry["apiVersion"], entry["kind"])
                plugin._reconcilers[kind.key] = _Reconciler(kind, entry, reconcile, finalize)
        if review:
            needs = manifest.get("policy", {})
            asked = needs.get("operations", _WRITES), needs.get("subresources", ())
            plugin._policies.append(_Policy(_access.rules(["*"], "review"), Json, review, *asked, reads=[]))
        return plugin

    def reconcile(
        self,
        kind: type[S] | str,
        *,
        writes: Sequence[Entry] = (),
        reads: Sequence[Entry] = (),
        adopts: Sequence[Entry] = (),
        patches: Sequence[Entry] = (),
        defines: Sequence[type] = (),
        cross_namespace: bool = False,
        decorator: bool = False,
        labels: str = "",
        annotations: str = "",
    ) -> Callable[[Reconcile[S]], Reconcile[S]]:
        """Serves a `@parent` class, or an existing kind such as `"apps/v1/Deployment"`, whose spec stays JSON.

        All of a plugin's hooks share their access, and `adopts` includes `writes`. `defines` ships the CRDs of
        `@parent` classes that no hook reconciles.
        """
        served = kind_of(kind)
        if served.key in self._reconcilers:
            raise ValueError(f"{served.kind} has a reconcile hook already")
        self._defined += _own_kinds(defines)
        self._rules += _access.rules(writes, "write") + _access.rules(reads, "read")
        self._rules += _access.rules(adopts, "write", "adopt") + _access.rules(patches, "patch")
        self._cross_namespace |= cross_namespace
        entry = {
            "apiVersion": served.api_version,
            "kind": served.kind,
            "role": "decorator" if decorator else "owner",
            "labelSelector": labels,
            "annotationSelector": annotations,
        }

        def register(hook: Reconcile[S]) -> Reconcile[S]:
            self._reconcilers[served.key] = _Reconciler(served, entry, hook)
            return hook

        return register

    def finalize(self, kind: type[S] | str) -> Callable[[Finalize[S]], Finalize[S]]:
        """Takes the place of the reconcile hook while a parent leaves, until it returns `"done"`."""
        served = kind_of(kind)
        if served.key not in self._reconcilers:
            raise ValueError(f"{served.kind} has no reconcile hook: define that first")

        def register(hook: Finalize[S]) -> Finalize[S]:
            self._reconcilers[served.key].finalize = hook
            return hook

        return register

    @overload
    def review(self, kind: type[S], /, **options: Unpack[_ReviewOptions]) -> Callable[[Judge[S]], Judge[S]]: ...

    @overload
    def review(self, *kinds: str | Only, **options: Unpack[_ReviewOptions]) -> Callable[[Judge[Any]], Judge[Any]]: ...

    def review(
        self,
        *kinds: Entry,
        mutates: bool = False,
        reads: Sequence[Entry] = (),
        cross_namespace: bool = False,
        operations: Sequence[Operation] = _WRITES,
        subresources: Sequence[str] = (),
    ) -> Callable[[Judge[Any]], Judge[Any]]:
        """Judges requests for a `@parent` class, or for kinds that are named as in `reads`."""
        for operation in operations:
            check_choice("an operation", operation, Operation)
        rules, read = _access.rules(kinds, "review", *(["mutate"] if mutates else [])), _access.rules(reads, "read")
        self._rules += rules + read
        self._cross_namespace |= cross_namespace
        spec = kinds[0] if len(kinds) == 1 and isinstance(kinds[0], type) else Json

        def register(hook: Judge[Any]) -> Judge[Any]:
            self._policies.append(_Policy(rules, spec, hook, operations, subresources, read))
            return hook

        return register

    def manifest(self) -> Json:
        """What the plugin tells the host about itself, CRDs included."""
        if self._given_manifest is not None:
            return self._given_manifest
        served = self._reconcilers.values()
        kinds = dict.fromkeys([*(each.kind for each in served), *self._defined])
        hooks = {"reconcile": served, "finalize": any(each.finalize for each in served), "review": self._policies}
        manifest = {
            "name": self.name,
            "version": self.version,
            "hooks": [name for name, is_used in hooks.items() if is_used],
            "parents": [each.entry | {"finalize": each.finalize is not None} for each in served],
            "crds": [kind.crd() for kind in kinds if kind.crd],
            "access": {"objects": _access.merge(self._rules), "crossNamespace": self._cross_namespace},
        }
        if self._policies:
            manifest["policy"] = {
                "operations": sorted({name for policy in self._policies for name in policy.operations}),
                "subresources": sorted({name for policy in self._policies for name in policy.subresources}),
                "reads": _access.merge([rule for policy in self._policies for rule in policy.reads]),
            }
        return manifest | ({"configSchema": schema_of(self._config, "config")} if self._config else {})

    def _call(self, observed: Observed, why: Departure | None) -> Desired | None:
        """Calls `finalize` for a parent that has a reason to leave. `None` stands for a teardown that is done."""
        ref = Ref.of(observed.parent)
        if not (served := self._reconcilers.get((ref.group, ref.kind))):
            raise Failure("UnknownParent", f"the plugin reconciles no {ref.kind}")
        spec = decode(served.kind.spec, observed.parent.get("spec") or {}, "spec")
        parent = Parent(observed, spec, self._decode_config(observed.config))
        out = Desired(parent)
        if why is None:
            # Children that are returned instead of listed would be pruned.
            _call_procedure(served.reconcile, parent, out, advice="list children with out.add(...)")
            return out._finish()
        teardown = served.finalize(parent, why, out) if served.finalize else "done"
        check_choice("the result of a finalize hook", teardown, Teardown)
        return out._finish() if teardown == "pending" else None

    def _review(self, request: Review[Any, Any]) -> Verdict:
        """Asks each policy for the request in turn. Each sees the mutations of those before it."""
        verdict, request = Verdict(), replace(request, config=self._decode_config(request.config))
        for policy in self._policies:
            if not policy.is_for(request):
                continue
            try:
                typed = replace(request, _spec_type=policy.spec)
                _call_procedure(policy.judge, typed, verdict, advice="refuse with verdict.deny(...)")
            except InvalidSpec as invalid:
                verdict.deny(invalid.message)
            if verdict.mutated is not None:
                request = replace(request, object=Object(encode(verdict.mutated)))
        return verdict

    def _decode_config(self, config: object) -> object:
        try:
            return decode(self._config, config or {}, "config") if self._config else config
        except InvalidSpec as invalid:
            raise Failure("InvalidConfig", invalid.message) from None


def _own_kinds(classes: Sequence[type]) -> list[Kind]:
    if isinstance(classes, str | type):
        raise TypeError("defines takes a list of @parent classes")
    kinds = [kind_of(each) for each in classes]
    if foreign := [kind.kind for kind in kinds if not kind.crd]:
        raise TypeError(f"{foreign[0]} has no CRD to define: give a @parent class without crd=False")
    return kinds


def _call_procedure(hook: Callable[..., object], *arguments: object, advice: str) -> None:
    if (result := hook(*arguments)) is not None:
        name = getattr(hook, "__name__", "a hook")
        raise TypeError(f"{name} returned a {type(result).__name__}, and must return nothing: {advice}")
