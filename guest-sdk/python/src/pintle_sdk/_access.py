"""The access that a plugin's hooks ask for."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from ._crd import kind_of
from ._objects import Identity, Json


@dataclass(frozen=True)
class Only:
    """Narrows an access entry: `Only("Secret", names=["ca"], namespaces=["platform"])`."""

    kind: type | str
    names: Sequence[str] = ()
    namespaces: Sequence[str] = ()


Entry: TypeAlias = type | str | Only
"""A `@parent` class, or a string such as `"Secret"`, `"apps/Deployment"`, `"apps/*"` or `"*"`."""


def rules(entries: Iterable[Entry], *verbs: str) -> list[Json]:
    """As the manifest's `access.objects` has them."""
    return [_rule(entry if isinstance(entry, Only) else Only(entry), verbs) for entry in _listed(entries)]


def _listed(entries: Iterable[Entry]) -> list[Entry]:
    if isinstance(entries, str):
        raise TypeError(f"expected a list: write [{entries!r}]")
    return list(entries)


def _rule(entry: Only, verbs: Sequence[str]) -> Json:
    if not isinstance(entry.kind, str):
        group, kind = kind_of(entry.kind).key
    else:
        group, _, kind = ("*/*" if entry.kind == "*" else entry.kind).rpartition("/")
        if "/" in group or group == "v1":
            raise ValueError(f"access to {entry.kind!r} takes no version: write it like 'Secret' or 'apps/Deployment'")
    names, namespaces = _listed(entry.names), _listed(entry.namespaces)
    return {"group": group, "kind": kind, "verbs": list(verbs), "names": names, "namespaces": namespaces}


def merge(all_rules: Iterable[Json]) -> list[Json]:
    """One rule for each set of objects, in a fixed order."""
    merged: dict[tuple[object, ...], Json] = {}
    for rule in all_rules:
        objects = (rule["group"], rule["kind"], tuple(rule["names"]), tuple(rule["namespaces"]))
        merged[objects] = rule | {"verbs": sorted({*rule["verbs"], *merged.get(objects, rule)["verbs"]})}
    return [merged[objects] for objects in sorted(merged)]


def allows(all_rules: Iterable[Json], verb: str, target: Identity) -> bool:
    group, kind, namespace, name = target
    return any(
        rule["group"] in ("*", group)
        and rule["kind"] in ("*", kind)
        and (verb in rule["verbs"] or "*" in rule["verbs"])
        and name in (rule.get("names") or [name])
        and namespace in (rule.get("namespaces") or [namespace])
        for rule in all_rules
    )
