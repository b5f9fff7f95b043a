"""Reads, which need `reads` access or raise a `ReadError`.

Each is tracked: when its answer changes, the parent is reconciled again. That holds for one that found nothing, too.
A kind is a `@parent` class, or a string such as `"apps/v1/Deployment"`, whose spec stays JSON.
"""

from collections.abc import Mapping
from typing import Any, TypeVar, overload

from ._crd import kind_of
from ._data import dumps
from ._host import Query, host
from ._objects import Object, Ref, Target
from ._resource import Resource

S = TypeVar("S")


@overload
def get(kind: type[S], name: str, /, *, namespace: str | None = None) -> Resource[S] | None: ...


@overload
def get(kind: str, name: str, /, *, namespace: str | None = None) -> Resource | None: ...


@overload
def get(target: Target, /) -> Object | None: ...


def get(what: type | str | Target, name: str | None = None, /, *, namespace: str | None = None) -> Object | None:
    """One object, if it exists: by its kind and name, by default in the parent's namespace, or by a target."""
    if isinstance(what, type | str) and name is not None:
        kind = kind_of(what)
        found = host().get(Ref(kind.api_version, kind.kind, name, namespace))
        return None if found is None else Resource(found, kind.spec)
    if isinstance(what, type | str) or (name, namespace) != (None, None):
        raise TypeError("give a kind and a name, or a target alone")
    found = host().get(Ref.of(what))
    return None if found is None else Object(found)


@overload
def select(
    kind: type[S],
    labels: str | Mapping[str, str] = "",
    *,
    namespace: str | None = None,
    all_namespaces: bool = False,
    extra: object = None,
) -> list[Resource[S]]: ...


@overload
def select(
    kind: str,
    labels: str | Mapping[str, str] = "",
    *,
    namespace: str | None = None,
    all_namespaces: bool = False,
    extra: object = None,
) -> list[Resource]: ...


def select(
    kind: type | str,
    labels: str | Mapping[str, str] = "",
    *,
    namespace: str | None = None,
    all_namespaces: bool = False,
    extra: object = None,
) -> list[Resource[Any]]:
    """The objects with these labels, by default in the parent's namespace, in order of namespace and name.

    `labels` is a mapping, or a selector as for `kubectl --selector`.
    """
    if namespace is not None and all_namespaces:
        raise ValueError("give either namespace or all_namespaces")
    wanted, options = kind_of(kind), None if extra is None else dumps(extra)
    selector = labels if isinstance(labels, str) else ",".join(f"{key}={value}" for key, value in labels.items())
    query = Query(wanted.api_version, wanted.kind, selector, namespace, all_namespaces, options)
    return [Resource(found, wanted.spec) for found in host().select(query)]
