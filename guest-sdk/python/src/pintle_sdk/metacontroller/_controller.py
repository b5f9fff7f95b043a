"""One sync: builds the request that Metacontroller would send, and turns the response into an answer."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta
from typing import TypeAlias

from .._data import dumps
from .._desired import Desired
from .._errors import Failure
from .._objects import Json
from .._observed import Parent
from .._plugin import Plugin
from ._observe import by_kind, child_selector, observe_children, observe_related
from ._status import as_the_hook_left_it, report
from ._update import list_children

Post: TypeAlias = Callable[[Json, str], tuple[int, str]]

_RESPONSE_FIELDS: dict[str, type | tuple[type, ...]] = {
    "status": dict,
    "labels": dict,
    "annotations": dict,
    "children": list,
    "attachments": list,
    "relatedResources": list,
    "resyncAfterSeconds": (int, float),
}


def adapt(settings: Json, post: Post) -> Plugin:
    def controller_for(parent: Parent) -> _Controller:
        serves = (each for each in settings["controllers"] for kind in each["parents"] if _is_of(parent, kind))
        return _Controller(settings, next(serves), post)

    def reconcile(parent: Parent, out: Desired) -> None:
        controller_for(parent).sync(parent, out, "sync")

    return Plugin.from_manifest(
        settings["manifest"],
        reconcile=reconcile,
        finalize=lambda parent, _, out: "done" if controller_for(parent).sync(parent, out, "finalize") else "pending",
    )


def _is_of(parent: Parent, kind: Json) -> bool:
    return (parent["apiVersion"], parent["kind"]) == (kind["apiVersion"], kind["kind"])


@dataclass
class _Controller:
    settings: Json
    controller: Json
    post: Post

    def call(self, name: str, request: Json) -> Json:
        code, text = self.post(
            self.controller["hooks"][name], dumps({"controller": self.controller["object"], **request})
        )
        if code != 200:
            what = f"answered {code}: {text}" if code else "sent no response"
            raise Failure("HookFailed", f"the {name} hook {what}", transient=True)
        try:
            response = json.loads(text)
        except ValueError:
            response = None
        if not isinstance(response, dict):
            raise Failure("HookFailed", f"the response of the {name} hook is no JSON object")
        response = {field: value for field, value in response.items() if value is not None}
        for field, expected in _RESPONSE_FIELDS.items():
            if field in response and not isinstance(response[field], expected):
                raise Failure("HookFailed", f"`{field}` has the wrong type in the response of the {name} hook")
        return response

    def sync(self, parent: Parent, out: Desired, name: str) -> bool:
        """Returns whether the parent is finalized."""
        controller, hooks = self.controller, self.controller["hooks"]
        is_decorator = controller["decorator"]
        stored = parent.json if is_decorator else as_the_hook_left_it(parent.json)
        subject, plural = ("object", "attachments") if is_decorator else ("parent", "children")
        selector = child_selector(parent, controller)
        observed = observe_children(parent, controller, selector)
        rules = self.call("customize", {"parent": stored}).get("relatedResources", []) if "customize" in hooks else []
        related = observe_related(parent, rules, self.settings.get("kinds", {}), hooks.get("customize", {}))
        request = {
            subject: stored,
            plural: by_kind(parent, hooks[name], controller["children"], observed.values()),
            "related": by_kind(parent, hooks[name], *related),
            "finalizing": name == "finalize",
        }
        response = self.call(name, request)

        updated = list_children(parent, controller, selector, response.get(plural, []), observed, out)
        for delay in (response.get("resyncAfterSeconds", 0), controller["resyncSeconds"]):
            if delay > 0:
                out.wake_after(timedelta(seconds=min(delay, 10**9)))
        if any(each.startswith("metacontroller.io/") for each in parent.at("metadata", "finalizers") or []):
            message = "Metacontroller's finalizer will hold up a deletion: remove it from metadata.finalizers"
            out.event("LeftoverFinalizer", message, warning=True)
        is_decorated = True
        if is_decorator:
            is_decorated = _decorate(parent, response, out)
        else:
            report(parent, response.get("status", {}), updated, self.settings["manifest"].get("crds", []), out)
        return response.get("finalized") is True and is_decorated


def _decorate(parent: Parent, response: Json, out: Desired) -> bool:
    """Returns whether the parent has the response's labels and annotations already."""
    if "status" in response and response["status"] != parent.get("status"):
        out.event("StatusNotWritten", "the hook returns a status, which a decorator cannot write", warning=True)
    metadata = {field: response[field] for field in ("labels", "annotations") if response.get(field)}
    if metadata:
        out.patch(parent, {"metadata": metadata})
    return all(
        parent.at("metadata", field, key) == value for field in metadata for key, value in metadata[field].items()
    )
