"""Selectors in the syntax of `kubectl --selector`."""

import re
from collections.abc import Mapping

from ._errors import MalformedRead

_KEY = r"\s*([\w./-]+)\s*"
_EXISTS = re.compile(rf"\s*(!?){_KEY}")
_EQUALS = re.compile(rf"{_KEY}(!=|==|=)\s*([^\s=!(),]*)\s*")
_IN = re.compile(rf"{_KEY}\s(in|notin)\s*\(([^()]*)\)\s*")


def matches(selector: str, labels: Mapping[str, str]) -> bool:
    terms = re.split(r",(?![^(]*\))", selector) if selector.strip() else []
    # Every term is looked at, so that a malformed one is always noticed.
    return False not in [_holds(term, labels) for term in terms]


def _holds(term: str, labels: Mapping[str, str]) -> bool:
    if found := _EXISTS.fullmatch(term):
        return (found[2] in labels) != bool(found[1])
    if found := _EQUALS.fullmatch(term) or _IN.fullmatch(term):
        values = [value.strip() for value in found[3].split(",")]
        return (labels.get(found[1]) in values) != (found[2] in ("!=", "notin"))
    raise MalformedRead(f"`{term.strip()}` is no part of a selector")
