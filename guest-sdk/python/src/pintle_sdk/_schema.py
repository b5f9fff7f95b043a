"""Schemas derived from types: structural ones for a CRD, and JSON Schema for the configuration."""

from inspect import cleandoc
from typing import Any, Literal

from ._data import SCALARS, Member, analyse, encode, members
from ._objects import Json

RULES = "x-kubernetes-validations"
_FREE_FORM = "x-kubernetes-preserve-unknown-fields"
_LENGTH_KEYWORDS = {"array": "Items", "object": "Properties"}

Use = Literal["spec", "status", "config"]


def schema_of(hint: Any, use: Use, outer: tuple[type, ...] = ()) -> Json:
    free_form: Json = {} if use == "config" else {_FREE_FORM: True}
    match analyse(hint):
        case "scalar", (scalar,):
            return {"type": SCALARS[scalar]} | ({"format": "int64"} if scalar is int else {})
        case "time", _:
            return {"type": "string", "format": "date-time"}
        case "choice", choices:
            values = encode(choices)
            types = {SCALARS.get(type(value)) for value in values}
            return {"type": types.pop(), "enum": values} if len(types) == 1 else free_form
        case "list", (item,):
            return {"type": "array", "items": schema_of(item, use, outer)}
        case "map", (item,):
            values = schema_of(item, use, outer)
            return {"type": "object"} | (free_form if values == free_form else {"additionalProperties": values})
        case "union", (only,):
            return schema_of(only, use, outer)
        case "union", alternatives if use == "config":
            return {"anyOf": [schema_of(alternative, use, outer) for alternative in alternatives]}
        case "union", alternatives if set(alternatives) == {int, str}:
            return {"x-kubernetes-int-or-string": True}
        case "dataclass", (cls,) if cls not in outer:
            return _object_schema(cls, use, (*outer, cls))
    # What cannot be said structurally, such as a type that contains itself, is checked when it is decoded.
    return free_form


def _object_schema(cls: type, use: Use, outer: tuple[type, ...]) -> Json:
    schema: Json = {"type": "object", "properties": {}}
    for member in members(cls):
        try:
            schema["properties"][member.name] = _member_schema(member, use, outer)
        except TypeError as error:
            raise TypeError(f"{cls.__name__}.{member.attribute}: {error}") from None
    if required := [member.name for member in members(cls) if member.is_required]:
        schema["required"] = required
    # A dataclass without a docstring gets its signature as one.
    if cls.__doc__ and not cls.__doc__.startswith(f"{cls.__name__}("):
        schema["description"] = "\n\n".join(part.replace("\n", " ") for part in cleandoc(cls.__doc__).split("\n\n"))
    if use == "config":
        schema["additionalProperties"] = False
    return schema


def _member_schema(member: Member, use: Use, outer: tuple[type, ...]) -> Json:
    schema, options = schema_of(member.hint, use, outer), member.options
    length = _LENGTH_KEYWORDS.get(schema.get("type", ""), "Length")
    # A status is stored as the plugin returns it, with nothing filled in.
    default = encode(member.default()) if member.default and use != "status" else None
    rules = {**(options.rules or {}), **({"self == oldSelf": "is immutable"} if options.immutable else {})}
    keywords = {
        "description": options.doc,
        "default": None if default in ([], {}) and "properties" not in schema else default,
        "minimum": options.min,
        "maximum": options.max,
        f"min{length}": options.min_len,
        f"max{length}": options.max_len,
        "pattern": options.pattern,
        RULES: validations(rules) or None,
        "x-kubernetes-list-type": options.key and "map",
        "x-kubernetes-list-map-keys": options.key and [options.key],
    }
    return schema | {keyword: value for keyword, value in keywords.items() if value is not None}


def validations(rules: dict[str, str]) -> list[Json]:
    return [{"rule": rule, "message": message} for rule, message in rules.items()]
