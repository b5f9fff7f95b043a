"""Finds a parent's children and related objects as Metacontroller does."""

from collections.abc import Iterable

from .. import cluster
from .._errors import Failure, InvalidSpec
from .._objects import Identity, Json, Object, Ref, dig
from .._observed import Parent

DECORATOR_ANNOTATION = "metacontroller.k8s.io/decorator-controller"
UID_LABEL = "controller-uid"

_OPERATORS = {"In": "{} in ({})", "NotIn": "{} notin ({})", "Exists": "{}", "DoesNotExist": "!{}"}


def selector_text(selector: Json | None) -> str:
    terms = [f"{key}={value}" for key, value in (dig(selector, "matchLabels") or {}).items()]
    for expression in dig(selector, "matchExpressions") or []:
        if not (form := _OPERATORS.get(expression.get("operator"))):
            raise Failure("InvalidSelector", f"a selector's operator must be one of {', '.join(_OPERATORS)}")
        terms.append(form.format(expression.get("key"), ",".join(expression.get("values") or [])))
    return ",".join(terms)


def child_selector(parent: Parent, controller: Json) -> str:
    if controller["decorator"]:
        return ""
    if controller["generateSelector"]:
        return f"{UID_LABEL}={parent.uid}"
    if selector := selector_text(parent.at("spec", "selector")):
        return selector
    raise InvalidSpec("spec.selector", "needs matchLabels or matchExpressions, as the controller generates no selector")


def observe_children(parent: Parent, controller: Json, selector: str) -> dict[Identity, Object]:
    """The parent's own children, those that Metacontroller made for it, and the orphans that it would adopt."""
    found: dict[Identity, Object] = {}
    for kind in controller["children"]:
        api_version, name = kind["apiVersion"], kind["kind"]
        selected = cluster.select(f"{api_version}/{name}", selector, all_namespaces=not parent.namespace)
        refs = {each.ref for each in selected if _is_claimed(parent, controller, each)}
        refs |= {
            Ref(api_version, name, child.ref.name, child.ref.namespace)
            for child in parent.children
            if child.owned and (child.ref.group, child.ref.kind) == (api_version.rpartition("/")[0], name)
        }
        # A list may lag behind what the host knows of one object.
        found |= {live.ref.identity(): live for live in map(cluster.get, sorted(refs, key=Ref.identity)) if live}
    return found


def _is_claimed(parent: Parent, controller: Json, candidate: Object) -> bool:
    owners = [each.get("uid") for each in candidate.at("metadata", "ownerReferences") or [] if each.get("controller")]
    if controller["decorator"]:
        name = controller["object"]["metadata"]["name"]
        return owners == [parent.uid] and candidate.annotations.get(DECORATOR_ANNOTATION) == name
    if owners:
        return owners == [parent.uid]
    return candidate.uid != parent.uid and not candidate.is_terminating and not parent.is_terminating


def observe_related(parent: Parent, rules: list[Json], kinds: Json, hook: Json) -> tuple[list[Json], list[Object]]:
    """The kinds that the rules name, and their objects."""
    named, found = [], []
    for rule in rules:
        named.append(kind := _kind_for(rule, kinds))
        home = parent.namespace if hook["version"] == "v1" else ""
        if home and kind["namespaced"] and (rule.get("namespace") or home) != home:
            raise Failure("HookFailed", "a v1 customize hook cannot reach another namespace than its parent's")
        if kind["namespaced"] or not home:
            found += _follow(rule, kind, home or rule.get("namespace") or None)
    return named, found


def _kind_for(rule: Json, kinds: Json) -> Json:
    api_version, plural = dig(rule, "apiVersion"), dig(rule, "resource")
    if not isinstance(api_version, str) or not isinstance(plural, str):
        raise Failure("HookFailed", "a rule of the customize hook needs apiVersion and resource")
    if known := kinds.get(f"{api_version}/{plural}"):
        return {"apiVersion": api_version, **known}
    name = f"{plural}.{api_version.rpartition('/')[0]}"
    if not (crd := cluster.get(Ref("apiextensions.k8s.io/v1", "CustomResourceDefinition", name))):
        raise Failure("HookFailed", f"the customize hook names {plural} in {api_version}, which is not served")
    namespaced = crd.at("spec", "scope") != "Cluster"
    return {"apiVersion": api_version, "kind": crd.at("spec", "names", "kind"), "namespaced": namespaced}


def _follow(rule: Json, kind: Json, namespace: str | None) -> list[Object]:
    api_version, name, names = kind["apiVersion"], kind["kind"], rule.get("names")
    if names and (namespace or not kind["namespaced"]):
        return list(filter(None, (cluster.get(Ref(api_version, name, each, namespace)) for each in names)))
    labels = selector_text(rule.get("labelSelector"))
    found = cluster.select(f"{api_version}/{name}", labels, namespace=namespace, all_namespaces=not namespace)
    if spaces := selector_text(rule.get("namespaceSelector")):
        allowed = {each.name for each in cluster.select("v1/Namespace", spaces)}
        found = [each for each in found if each.namespace in allowed]
    return [each for each in found if not names or each.name in names]


def by_kind(parent: Parent, hook: Json, kinds: Iterable[Json], objects: Iterable[Object]) -> Json:
    """The nested maps of a request. Every kind has an entry, also when it has no objects."""
    maps: Json = {f"{kind['kind']}.{kind['apiVersion']}": {} for kind in kinds}
    for each in objects:
        is_qualified = each.namespace and (hook["version"] != "v1" or not parent.namespace)
        maps[f"{each['kind']}.{each['apiVersion']}"][f"{each.namespace}/{each.name}" if is_qualified else each.name] = (
            each
        )
    return maps
