"""JSON pointers."""

from copy import deepcopy
from typing import Any

from pintle_sdk import InvalidSpec

MISSING = object()


def _steps(pointer: str) -> list[str]:
    return [step.replace("~1", "/").replace("~0", "~") for step in pointer.split("/")[1:]]


def _is_index(step: str, place: object) -> bool:
    return isinstance(place, list) and step.isdecimal() and int(step) < len(place)


def find(place: Any, pointer: str) -> object:
    """The value at a pointer, or `MISSING`."""
    if pointer and not pointer.startswith("/"):
        return MISSING
    for step in _steps(pointer):
        if _is_index(step, place):
            place = place[int(step)]
        else:
            place = place.get(step, MISSING) if isinstance(place, dict) else MISSING
    return place


def put(root: object, pointer: str, value: object) -> Any:
    """A copy with the field at a pointer set, and the objects on the way to it made."""
    nowhere = InvalidSpec(pointer, "is no JSON pointer to a field that can be set")
    if not pointer.startswith("/"):
        raise nowhere
    holder = [deepcopy(root)]
    place: Any = holder
    key: int | str = 0
    for step in _steps(pointer):
        if place[key] is None:
            place[key] = {}
        place = place[key]
        if isinstance(place, dict):
            key = step
            place.setdefault(key, None)
        elif _is_index(step, place):
            key = int(step)
        else:
            raise nowhere
    place[key] = value
    return holder[0]
