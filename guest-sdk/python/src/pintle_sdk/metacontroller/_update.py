"""Metacontroller's five update methods, in terms of write modes."""

import json
from base64 import b64encode
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from .._desired import Desired
from .._digest import digest
from .._errors import Failure
from .._objects import Identity, Json, Object, Ref, dig, overlay
from .._observed import Parent
from .._selector import matches
from ._observe import DECORATOR_ANNOTATION, UID_LABEL

_LAST_APPLIED = "metacontroller.k8s.io/last-applied-configuration"
_DIGEST = "metacontroller.pintle.dev/digest"


@dataclass
class _Wanted:
    """A child in the hook's response."""

    kind: Json
    ref: Ref
    body: Json
    live: Object | None
    is_echo: bool

    @cached_property
    def digest(self) -> str:
        # Anyone who sees a digest of a Secret's values could test guesses against it.
        is_secret = self.kind["kind"] == "Secret"
        return digest(self.body | {"data": sorted(self.body.get("data", {}))} if is_secret else self.body)

    @cached_property
    def is_stale(self) -> bool:
        """Whether it exists in another form. The server fills in defaults, so this goes by what was last written."""
        if self.live is None or self.live.is_terminating:
            return False
        if self.is_echo:
            return self.body != _essence(self.live.json)
        if recorded := self.live.annotations.get(_DIGEST):
            has_values = self.kind["kind"] != "Secret" or _contains(
                self.live.get("data", {}), self.body.get("data", {})
            )
            return recorded != self.digest or not has_values
        return self.body != _last_applied(self.live) and (
            _LAST_APPLIED in self.live.annotations or not _contains(self.live.json, self.body)
        )

    def trouble(self) -> str | None:
        """Why a rollout may not go on past this child."""
        if self.live is None or self.live.is_terminating:
            return "is being created"
        seen = self.live.at("status", "observedGeneration")
        if self.kind["method"] == "RollingInPlace" and seen and seen < self.live.generation:
            return "has not been seen by its controller"
        conditions = self.live.at("status", "conditions") or []
        failed = (check for check in self.kind["checks"] if not _contains(conditions, [check]))
        return next((f"fails the check of its condition {check['type']}" for check in failed), None)


def list_children(
    parent: Parent, controller: Json, selector: str, bodies: list[Any], observed: dict[Identity, Object], out: Desired
) -> Json | None:
    """Returns the condition `Updated`, if a method is a rolling one."""
    wanted = [_read_child(parent, controller, selector, body, observed) for body in bodies]
    rolling = [child for child in wanted if child.kind["method"].startswith("Rolling")]
    stale = [child for child in rolling if child.is_stale]
    troubles = (f"{child.ref} {trouble}" for child in rolling if not child.is_stale and (trouble := child.trouble()))
    obstacle = next(troubles, None)
    for child in wanted:
        is_due = child.is_stale and (
            child.kind["method"] == "Recreate" or (not obstacle and child is next(iter(stale), None))
        )
        _list(parent, child, out, is_due=is_due)

    listed = {child.ref.identity() for child in wanted}
    for identity, live in observed.items():
        if identity not in listed and parent.owns(live):
            out.remove(live)
        elif identity not in listed and not live.is_terminating:
            # Only a child can be removed.
            out.add(live.ref.stub(), adopt=True, removal="delete", best_effort=True)
    out.pruning("allow-empty")

    if not any(kind["method"].startswith("Rolling") for kind in controller["children"]):
        return None
    if obstacle:
        return {"type": "Updated", "status": "False", "reason": "RolloutWaiting", "message": obstacle}
    if stale:
        return {
            "type": "Updated",
            "status": "False",
            "reason": "RolloutProgressing",
            "message": f"{stale[0].ref} is next",
        }
    return {"type": "Updated", "status": "True", "reason": "OnLatestRevision"}


def _list(parent: Parent, child: _Wanted, out: Desired, *, is_due: bool) -> None:
    method, live, body = child.kind["method"], child.live, overlay(child.body, child.ref.stub())
    if method not in ("OnDelete", "InPlace"):
        body = overlay(body, {"metadata": {"annotations": {_DIGEST: child.digest}}})
    if live is None:
        out.add(body, removal="delete")
    elif live.is_terminating:
        out.keep(live)
    elif method == "InPlace" or (method == "RollingInPlace" and (is_due or not child.is_stale)):
        out.add(body, adopt=True, removal="delete")
    elif not parent.owns(live):
        # With no fields, the adoption changes nothing but the marks.
        out.add(live.ref.stub(), adopt=True, removal="delete")
    elif is_due:
        out.remove(live)
    elif method.endswith("Recreate") and not child.is_stale and live.annotations.get(_DIGEST) == child.digest:
        out.add(body, write="replace", removal="delete")
    else:
        out.keep(live)


def _read_child(
    parent: Parent, controller: Json, selector: str, given: Any, observed: dict[Identity, Object]
) -> _Wanted:
    ref = Ref.of(given if isinstance(given, dict) else {})
    if not (ref.api_version and ref.kind and ref.name):
        raise Failure("HookFailed", "a child in the hook's response lacks apiVersion, kind or metadata.name")
    kinds = (
        kind for kind in controller["children"] if (kind["apiVersion"], kind["kind"]) == (ref.api_version, ref.kind)
    )
    if not (kind := next(kinds, None)):
        raise Failure(
            "HookFailed", f"the hook returns {ref}, but the controller has no such child in {ref.api_version}"
        )
    ref = Ref(
        ref.api_version, ref.kind, ref.name, (ref.namespace or parent.namespace or None) if kind["namespaced"] else None
    )
    body = _essence(given)
    if controller["decorator"]:
        body = overlay(
            body, {"metadata": {"annotations": {DECORATOR_ANNOTATION: controller["object"]["metadata"]["name"]}}}
        )
    elif controller["generateSelector"]:
        body = overlay({"metadata": {"labels": {UID_LABEL: parent.uid}}}, body)
    if not matches(selector, Object(body).labels):
        raise Failure("HookFailed", f"the labels of {ref} do not match the parent's selector {selector}")
    return _Wanted(kind, ref, body, observed.get(ref.identity()), is_echo=dig(given, "metadata", "uid") is not None)


def _essence(given: Json) -> Json:
    """An object without what never counts as a difference."""
    body: Json = _without_nulls({field: value for field, value in given.items() if field != "status"})
    metadata = body.get("metadata", {})
    parts = {
        "name": metadata.get("name"),
        "labels": metadata.get("labels"),
        "annotations": {k: v for k, v in metadata.get("annotations", {}).items() if k not in (_DIGEST, _LAST_APPLIED)},
        "finalizers": [name for name in metadata.get("finalizers", []) if not name.startswith("pintle.dev/")],
        "ownerReferences": [owner for owner in metadata.get("ownerReferences", []) if not owner.get("controller")],
    }
    body["metadata"] = {field: value for field, value in parts.items() if value}
    if body.get("kind") == "Secret" and (plain := body.pop("stringData", None)):
        encoded = {
            key: b64encode(text.encode()).decode() if isinstance(text, str) else text for key, text in plain.items()
        }
        body["data"] = body.get("data", {}) | encoded
    return body


def _without_nulls(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_nulls(item) for key, item in value.items() if item is not None}
    return [_without_nulls(item) for item in value] if isinstance(value, list) else value


def _last_applied(live: Object) -> Json | None:
    try:
        return _essence(json.loads(live.annotations.get(_LAST_APPLIED, "")))
    except (ValueError, AttributeError):
        return None


def _contains(whole: Any, part: Any) -> bool:
    if isinstance(part, dict):
        return all(_contains(dig(whole, key), item) for key, item in part.items())
    if isinstance(part, list):
        return all(any(_contains(each, item) for each in (whole if isinstance(whole, list) else [])) for item in part)
    # The server leaves out an empty value.
    return bool(whole == part or (whole is None and not part))
