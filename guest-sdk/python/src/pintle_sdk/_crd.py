"""`@parent`, and the CustomResourceDefinition that follows from it."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar, dataclass_transform

from ._data import field, schema
from ._objects import Json
from ._schema import RULES, schema_of, validations

T = TypeVar("T")

_CREATED = ".metadata.creationTimestamp"


@dataclass(frozen=True)
class Column:
    """A printer column between `Ready` and `Age`. A `wide` one shows with `-o wide` only."""

    name: str
    path: str
    wide: bool = False


@dataclass(frozen=True)
class Kind:
    """A kind of parent: its name, the type of its spec, and its CRD if that is the plugin's."""

    api_version: str
    kind: str
    spec: Any = Json
    crd: Callable[[], Json] | None = None

    @property
    def key(self) -> tuple[str, str]:
        return self.api_version.rpartition("/")[0], self.kind


_KINDS: dict[type, Kind] = {}


def kind_of(kind: type | str) -> Kind:
    if isinstance(kind, str):
        api_version, _, name = kind.rpartition("/")
        if not api_version:
            raise ValueError(f"{kind!r} lacks its version: write it like 'v1/Service' or 'apps/v1/Deployment'")
        return Kind(api_version, name)
    if kind not in _KINDS:
        raise TypeError(f"{kind!r} is no kind: decorate the class with @parent(group=..., version=...)")
    return _KINDS[kind]


@dataclass_transform(kw_only_default=True, field_specifiers=(field, dataclasses.field))
def parent(
    *,
    group: str,
    version: str,
    kind: str | None = None,
    plural: str | None = None,
    short_names: Sequence[str] = (),
    categories: Sequence[str] = (),
    cluster: bool = False,
    status: type | None = None,
    observed_generation: bool = True,
    columns: Sequence[Column] = (),
    scale: Sequence[str] = (),
    rules: Mapping[str, str] | None = None,
    crd: bool = True,
) -> Callable[[type[T]], type[T]]:
    """Makes a class the `spec` of a custom resource, and a dataclass. With `crd=False` the kind is someone else's."""

    def declare(cls: type[T]) -> type[T]:
        name = kind or cls.__name__

        def definition() -> Json:
            spec = schema_of(cls, "spec") | ({RULES: validations(dict(rules))} if rules else {})
            root = _root_schema(spec, _status_schema(status, observed_generation))
            names: Json = {"kind": name, "plural": plural or _pluralize(name.lower()), "singular": name.lower()}
            lists = {"shortNames": short_names, "categories": categories}
            paths = dict(zip(("specReplicasPath", "statusReplicasPath", "labelSelectorPath"), scale, strict=False))
            served = {
                "name": version,
                "served": True,
                "storage": True,
                "additionalPrinterColumns": _printer_columns(columns, root),
                "subresources": {"status": {}} | ({"scale": paths} if paths else {}),
                "schema": {"openAPIV3Schema": root},
            }
            return {
                "apiVersion": "apiextensions.k8s.io/v1",
                "kind": "CustomResourceDefinition",
                "metadata": {"name": f"{names['plural']}.{group}"},
                "spec": {
                    "group": group,
                    "names": names | {key: value for key, value in lists.items() if value},
                    "scope": "Cluster" if cluster else "Namespaced",
                    "versions": [served],
                },
            }

        _KINDS[cls] = Kind(f"{group}/{version}".lstrip("/"), name, cls, definition if crd else None)
        return schema(cls)

    return declare


def _root_schema(spec: Json, status: Json) -> Json:
    fields = {"apiVersion": {"type": "string"}, "kind": {"type": "string"}, "metadata": {"type": "object"}}
    root: Json = {"type": "object", "properties": fields | {"spec": spec, "status": status}}
    if "description" in spec:
        root["description"] = spec["description"]
    # Without a spec, the API server would skip its rules and leave out its fields' defaults.
    if "required" in spec or RULES in spec:
        root["required"] = ["spec"]
    else:
        spec["default"] = {}
    return root


def _status_schema(cls: type | None, observed_generation: bool) -> Json:
    status: Json = (
        schema_of(cls, "status") if cls else {"type": "object", "description": "What the plugin last observed."}
    )
    # When the plugin fails, the host writes the conditions alone.
    status.pop("required", None)
    status.setdefault("properties", {})["conditions"] = _conditions()
    if observed_generation:
        status["properties"]["observedGeneration"] = _generation("The generation that this status describes.")
    return status


def _generation(description: str) -> Json:
    return {"type": "integer", "format": "int64", "description": description}


def _conditions() -> Json:
    fields = {
        "type": {"type": "string", "description": "What the condition is about."},
        "status": {"type": "string", "enum": ["True", "False", "Unknown"], "description": "Whether it holds."},
        "reason": {"type": "string", "description": "The cause, as one word."},
        "message": {"type": "string", "description": "The cause, for a person."},
        "lastTransitionTime": {"type": "string", "format": "date-time", "description": "When `status` changed."},
        "observedGeneration": _generation("The generation that the condition describes."),
    }
    return {
        "type": "array",
        "description": "Where the object stands, and why.",
        "x-kubernetes-list-type": "map",
        "x-kubernetes-list-map-keys": ["type"],
        "items": {"type": "object", "required": ["type", "status"], "properties": fields},
    }


def _printer_columns(given: Sequence[Column], root: Json) -> list[Json]:
    def unless_given(name: str, path: str) -> list[Column]:
        return [] if any(column.name == name for column in given) else [Column(name, path)]

    def type_at(path: str) -> str:
        found = root
        for step in path.split(".")[1:]:
            found = found.get("properties", {}).get(step, {})
        if path == _CREATED or found.get("format") == "date-time":
            return "date"
        return str(found["type"]) if found.get("type") in ("integer", "number", "boolean") else "string"

    ready = unless_given("Ready", '.status.conditions[?(@.type=="Ready")].status')
    return [
        {"name": column.name, "type": type_at(column.path), "jsonPath": column.path}
        | ({"priority": 1} if column.wide else {})
        for column in [*ready, *given, *unless_given("Age", _CREATED)]
    ]


def _pluralize(singular: str) -> str:
    if singular.endswith("y") and singular[-2:-1] not in "aeiou":
        return f"{singular[:-1]}ies"
    return f"{singular}es" if singular.endswith(("s", "x", "z", "ch", "sh")) else f"{singular}s"
