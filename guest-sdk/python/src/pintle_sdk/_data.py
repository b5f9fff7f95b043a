"""Dataclasses to and from JSON."""

import dataclasses
import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import MISSING
from datetime import datetime
from enum import Enum
from functools import cache
from types import NoneType, UnionType
from typing import Any, Literal, TypeVar, Union, cast, dataclass_transform, get_args, get_origin, get_type_hints

from ._errors import InvalidSpec
from ._time import format_time, with_zone

T = TypeVar("T")

SCALARS: dict[object, str] = {str: "string", int: "integer", float: "number", bool: "boolean"}


@dataclasses.dataclass(frozen=True)
class Options:
    """What `field` says beyond a default."""

    name: str | None = None
    doc: str | None = None
    min: float | None = None
    max: float | None = None
    min_len: int | None = None
    max_len: int | None = None
    pattern: str | None = None
    rules: Mapping[str, str] | None = None
    immutable: bool = False
    key: str | None = None


def field(
    *,
    default: object = MISSING,
    default_factory: Callable[[], object] | None = None,
    name: str | None = None,
    doc: str | None = None,
    min: float | None = None,
    max: float | None = None,
    min_len: int | None = None,
    max_len: int | None = None,
    pattern: str | None = None,
    rules: Mapping[str, str] | None = None,
    immutable: bool = False,
    key: str | None = None,
) -> Any:
    """Like `dataclasses.field`, with what the schema says about the field.

    `name` is its name in JSON, `rules` maps CEL rules to their messages, and `key` tells a list's items apart.
    """
    metadata = {Options: Options(name, doc, min, max, min_len, max_len, pattern, rules, immutable, key)}
    if default_factory:
        return dataclasses.field(default_factory=default_factory, metadata=metadata)
    return dataclasses.field(default=default, metadata=metadata)


@dataclass_transform(kw_only_default=True, field_specifiers=(field, dataclasses.field))
def schema(cls: type[T]) -> type[T]:
    """Makes a keyword-only dataclass, for a spec, a status or the configuration. Any other dataclass does too."""
    return cls if "__dataclass_fields__" in vars(cls) else dataclasses.dataclass(kw_only=True)(cls)


@dataclasses.dataclass(frozen=True)
class Member:
    """A field of a dataclass."""

    attribute: str
    name: str
    hint: Any
    options: Options
    default: Callable[[], object] | None
    is_required: bool


@cache
def members(cls: type) -> list[Member]:
    hints = get_type_hints(cls)

    def member(declared: dataclasses.Field[Any]) -> Member:
        options = declared.metadata.get(Options, Options())
        first, *rest = declared.name.split("_")
        name = options.name or first + "".join(word[:1].upper() + word[1:] for word in rest)
        factory = None if declared.default_factory is MISSING else declared.default_factory
        default = factory if declared.default is MISSING else lambda: declared.default
        hint = unalias(hints[declared.name])
        return Member(declared.name, name, hint, options, default, default is None and NoneType not in get_args(hint))

    return [member(declared) for declared in dataclasses.fields(cls) if declared.init]


def unalias(hint: Any) -> Any:
    """What a `NewType` or a `type` statement stands for."""
    inner = getattr(hint, "__supertype__", None) or getattr(hint, "__value__", None)
    return unalias(inner) if inner else hint


Form = Literal["any", "scalar", "time", "choice", "list", "map", "union", "dataclass"]


@cache
def analyse(hint: Any) -> tuple[Form, tuple[Any, ...]]:
    """The form of a type, and its parts: alternatives, choices, the type of its items, or itself."""
    hint = unalias(hint)
    origin, arguments = get_origin(hint) or hint, get_args(hint)
    if hint in (Any, object):
        return "any", ()
    if hint in SCALARS:
        return "scalar", (hint,)
    if hint is datetime:
        return "time", ()
    if origin is Literal:
        return "choice", arguments
    if isinstance(hint, type) and issubclass(hint, Enum):
        return "choice", tuple(hint)
    if origin in (list, Sequence):
        return "list", arguments or (Any,)
    if origin in (dict, Mapping) and arguments[:1] in ((), (str,)):
        return "map", arguments[1:] or (Any,)
    if origin in (Union, UnionType):
        return "union", tuple(argument for argument in arguments if argument is not NoneType)
    if dataclasses.is_dataclass(hint):
        return "dataclass", (hint,)
    raise TypeError(f"{hint!r} has no form in JSON: use a scalar, a datetime, a Literal, a list, a dict or a dataclass")


def decode(cls: type[T], value: object, path: str = "") -> T:
    """Makes a `cls` of JSON. `InvalidSpec` names the innermost field at fault, and leaves out its value."""
    return cast(T, _decode(cls, value, path))


def _decode(hint: Any, value: object, path: str) -> object:
    form, parts = analyse(hint)
    match form, value:
        case "any", _:
            return value
        case "scalar", _ if type(value) is parts[0]:
            return value
        case "scalar", int() if parts[0] is float and not isinstance(value, bool):
            return value
        case "time", str():
            try:
                return with_zone(datetime.fromisoformat(value.upper()))
            except ValueError:
                pass
        case "choice", _:
            for choice in parts:
                if encode(choice) == value:
                    return choice
        case "list", list():
            return [_decode(parts[0], item, f"{path}[{index}]") for index, item in enumerate(value)]
        case "map", dict():
            return {key: _decode(parts[0], item, _join(path, key)) for key, item in value.items()}
        case "dataclass", dict():
            return _decode_dataclass(parts[0], value, path)
        case "union", None if NoneType in get_args(unalias(hint)):
            return None
        case "union", _ if len(parts) == 1:
            return _decode(parts[0], value, path)
        case "union", _:
            for alternative in parts:
                try:
                    return _decode(alternative, value, path)
                except InvalidSpec:
                    pass
    raise InvalidSpec(path or "the object", f"expected {_describe(hint)}")


def _decode_dataclass(cls: type, value: dict[str, object], path: str) -> object:
    arguments = {}
    for member in members(cls):
        given = value.get(member.name)
        # Most fields are scalars, and this spares them the general way.
        if type(given) is member.hint and member.hint in SCALARS:
            arguments[member.attribute] = given
        elif given is not None:
            arguments[member.attribute] = _decode(member.hint, given, _join(path, member.name))
        elif member.is_required:
            raise InvalidSpec(_join(path, member.name), "is required")
        elif member.default is None:
            arguments[member.attribute] = None
    return cls(**arguments)


def _join(path: str, name: str) -> str:
    return f"{path}.{name}" if path else name


def _describe(hint: Any) -> str:
    match analyse(hint):
        case "scalar", (scalar,):
            return "an integer" if scalar is int else f"a {SCALARS[scalar]}"
        case "time", _:
            return "a time like 2030-01-31T12:00:00Z"
        case "choice", choices:
            return "one of " + ", ".join(f"`{encode(choice)}`" for choice in choices)
        case "union", alternatives:
            return " or ".join(map(_describe, alternatives))
        case "list", _:
            return "a list"
    return "an object"


def _simplify(value: object) -> object:
    """One step towards JSON, for a value that `json` does not know."""
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, datetime):
        return format_time(value)
    if isinstance(value, Enum):
        return value.value
    if isinstance(value, set | frozenset):
        # The order of a set changes from build to build.
        return sorted(value, key=dumps)
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        pairs = ((member, getattr(value, member.attribute)) for member in members(cast(type, type(value))))
        return {member.name: item for member, item in pairs if not _is_left_out(member, item)}
    raise TypeError(f"a value of type {type(value).__name__} has no form in JSON")


def _is_left_out(member: Member, value: object) -> bool:
    return value is None or (value in ([], {}) and member.default is not None and member.default() == value)


_ENCODER = json.JSONEncoder(default=_simplify, allow_nan=False, separators=(",", ":"))


def dumps(value: object) -> str:
    return _ENCODER.encode(value)


def encode(value: object) -> Any:
    """A copy as plain JSON data. A dataclass leaves out `None`, and a collection that is empty by default and now."""
    return json.loads(dumps(value))
