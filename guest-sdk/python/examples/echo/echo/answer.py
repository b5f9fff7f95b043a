"""Turns a script into an answer."""

from pintle_sdk import (
    Departure,
    Desired,
    InvalidSpec,
    Json,
    ObservedChild,
    Parent,
    ReadError,
    Teardown,
    cluster,
    log,
    parse_duration,
)

from .children import list_children
from .misbehave import misbehave
from .pointer import MISSING, find, put
from .script import Config, Finale, Get, Script, Select

READ_ERRORS = {"ReadDenied": "denied", "UnknownKind": "unknown-kind", "MalformedRead": "malformed"}

# It stays at one for as long as every call gets a fresh instance.
calls = 0


def answer(parent: Parent[object, Config], script: Script, out: Desired) -> None:
    global calls
    calls += 1
    for line in script.logs:
        log.write(line.level, line.message)
    list_children(parent, script, out)
    out.pruning(script.pruning or "unlisted")
    if (status := _status(parent, script)) is not None:
        out.status(status)
    for condition in script.conditions:
        out.condition(condition.type, condition.status, condition.reason, condition.message)
    for event in script.events:
        out.event(event.reason, event.message, warning=event.warning)
    if script.wake_at and script.wake_at > parent.now:
        out.wake_at(script.wake_at)
    if script.wake_after is not None:
        try:
            out.wake_after(parse_duration(script.wake_after))
        except (ValueError, OverflowError) as error:
            raise InvalidSpec("spec.wakeAfter", str(error)) from None
    if script.extra is not None:
        out.extra(script.extra)
    if script.misbehave:
        misbehave(parent, script.misbehave, out)


def finale(parent: Parent[object, Config], script: Finale | None, why: Departure, out: Desired) -> Teardown:
    log.info(f"finalize: {why}")
    if script is None:
        return "done"
    answer(parent, script, out)
    if script.keep_rest:
        out.keep_rest()
    return "done" if not script.hold and all(map(parent.is_ready, script.until)) else "pending"


def _status(parent: Parent[object, Config], script: Script) -> object:
    status = script.status
    if script.gets:
        status = put(status, "/gets", [_get(get) for get in script.gets])
    if script.selects:
        status = put(status, "/selects", [_select(select) for select in script.selects])
    inputs = {"children": [_describe(child) for child in parent.children], "config": parent.config, "calls": calls}
    for name in script.report:
        status = put(status, f"/{name}", inputs[name])
    return status


def _describe(child: ObservedChild) -> Json:
    return {
        "kind": child.ref.kind,
        "namespace": child.ref.namespace or "",
        "name": child.ref.name,
        "state": child.state,
        "message": child.message,
        "owned": child.owned,
        "retained": child.retained,
    }


def _get(get: Get) -> Json:
    try:
        found = cluster.get(get)
    except ReadError as error:
        return _refused(error)
    value = MISSING if found is None or get.path is None else find(found.json, get.path)
    return {"found": found is not None} if value is MISSING else {"found": True, "value": value}


def _select(select: Select) -> Json:
    try:
        return {"names": [f"{found.namespace}/{found.name}".removeprefix("/") for found in select.run()]}
    except ReadError as error:
        return _refused(error)


def _refused(error: ReadError) -> Json:
    return {"error": READ_ERRORS[error.reason], "message": error.message}
