"""An object whose kind is known, and with it the type of its spec."""

from functools import cached_property
from types import GenericAlias
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from ._data import decode
from ._objects import Json, Object

if TYPE_CHECKING:
    import typing_extensions

    Spec = typing_extensions.TypeVar("Spec", covariant=True, default=Json)
    Config = typing_extensions.TypeVar("Config", covariant=True, default=Any)
else:
    Spec, Config = TypeVar("Spec"), TypeVar("Config")


class DefaultedGeneric:
    """Lets type arguments be left out before Python 3.13, whose type variables have no defaults."""

    if not TYPE_CHECKING:
        __class_getitem__ = classmethod(GenericAlias)


class Resource(DefaultedGeneric, Object, Generic[Spec]):
    """An object that was read by its kind."""

    def __init__(self, json: Json, spec_type: type[Spec]) -> None:
        super().__init__(json)
        self._spec_type = spec_type

    @cached_property
    def spec(self) -> Spec:
        """Decoded on first use, so a hook can skip an object that raises `InvalidSpec`."""
        return decode(self._spec_type, self.json.get("spec") or {}, f"{self.ref}: spec")
