"""A CompositeController's status, which the hook shares with the host's conditions."""

import re
from typing import Any

from .._desired import Desired
from .._objects import Json, Object, dig
from .._observed import Parent

_STATUSES = {"True": True, "False": False}


def as_the_hook_left_it(parent: Json) -> Json:
    """Hides the host's conditions. A hook that returned its status as it found it would make them its own."""
    stored = Object(parent)
    ready, reconciling = stored.condition("Ready"), stored.condition("Reconciling")
    is_the_hosts = ready and reconciling and ready.reason == reconciling.reason
    hidden = ("Ready", "Reconciling", "Stalled") if is_the_hosts else ("Stalled",)
    if not isinstance(conditions := stored.at("status", "conditions"), list):
        return parent
    status = parent["status"] | {"conditions": [each for each in conditions if dig(each, "type") not in hidden]}
    if not status["conditions"]:
        del status["conditions"]
    return parent | {"status": status}


def report(parent: Parent, status: Json, updated: Json | None, crds: list[Json], out: Desired) -> None:
    given = status.get("conditions")
    status = status | {"conditions": [*(given if isinstance(given, list) else []), *filter(None, [updated])]}
    for crd in crds:
        for version in crd["spec"]["versions"]:
            kind = f"{crd['spec']['group']}/{version['name']}", crd["spec"]["names"]["kind"]
            if kind == (parent["apiVersion"], parent["kind"]) and (schema := dig(version, "schema", "openAPIV3Schema")):
                status = _pruned({"status": status}, schema).get("status", {})
    conditions = {each["type"]: each for each in status.pop("conditions", []) if isinstance(dig(each, "type"), str)}
    for type, condition in conditions.items():
        if "Ready" in conditions or type not in ("Reconciling", "Stalled"):
            reason = re.sub(r"^[^A-Za-z]+|[^A-Za-z0-9_]", "", str(condition.get("reason") or ""))[:128]
            out.condition(
                type, _STATUSES.get(str(condition.get("status"))), reason, str(condition.get("message") or "")
            )
    status.pop("observedGeneration", None)
    out.status(status)


def _pruned(value: Any, schema: Json) -> Any:
    """The server prunes a field that the CRD lacks from Metacontroller's update, but refuses it in an apply."""
    if isinstance(value, list) and "items" in schema:
        return [_pruned(item, schema["items"]) for item in value]
    if not isinstance(value, dict):
        return value
    kept = {}
    for key, item in value.items():
        inner = dig(schema, "properties", key) or schema.get("additionalProperties")
        if isinstance(inner, dict):
            kept[key] = _pruned(item, inner)
        elif inner or schema.get("x-kubernetes-preserve-unknown-fields"):
            kept[key] = item
    return kept
