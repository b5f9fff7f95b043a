"""Reads, which need `reads` access or raise a `ReadError`.

Each is tracked: when its answer changes, the parent is reconciled again. That holds for one that found nothing, too.
"""

from collections.abc import Mapping

from ._data import dumps
from ._host import Query, host
from ._objects import Object, Ref, Target


def get(target: Target) -> Object | None:
    """One object, if it exists."""
    found = host().get(Ref.of(target))
    return None if found is None else Object(found)


def select(
    api_version: str,
    kind: str,
    labels: str | Mapping[str, str] = "",
    *,
    namespace: str | None = None,
    all_namespaces: bool = False,
    extra: object = None,
) -> list[Object]:
    """The objects with these labels, by default in the parent's namespace, in order of namespace and name.

    `labels` is a mapping, or a selector as for `kubectl --selector`.
    """
    if namespace is not None and all_namespaces:
        raise ValueError("give either namespace or all_namespaces")
    selector = labels if isinstance(labels, str) else ",".join(f"{key}={value}" for key, value in labels.items())
    query = Query(api_version, kind, selector, namespace, all_namespaces, None if extra is None else dumps(extra))
    return [Object(found) for found in host().select(query)]
