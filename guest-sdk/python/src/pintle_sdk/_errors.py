"""Why a call fails."""

from typing import get_args


class Failure(Exception):
    """Ends a call. The host changes no child, and shows the reason and the message on the parent.

    It calls again with back-off if the failure is `transient`, and otherwise when an input changes.
    """

    def __init__(self, reason: str, message: str, *, transient: bool = False) -> None:
        super().__init__(message)
        self.reason = reason
        self.message = message
        self.transient = transient


class InvalidSpec(Failure):
    """A field has a value that the plugin cannot use. A policy that raises it refuses the request."""

    def __init__(self, field: str, problem: str) -> None:
        super().__init__("InvalidSpec", f"{field}: {problem}")


class ReadError(Failure):
    """The host did not answer a read. Its reason is the name of the subclass."""

    def __init__(self, message: str) -> None:
        super().__init__(type(self).__name__, message)


class ReadDenied(ReadError):
    """The plugin has no access to what it tried to read."""


class UnknownKind(ReadError):
    """The cluster does not serve the kind. The host calls again when it does."""


class MalformedRead(ReadError):
    """A read had a bad name or selector."""


def check_choice(name: str, value: object, literal: object) -> None:
    """Checks a `Literal` at run time, where the traceback still leads to the line at fault."""
    if value not in get_args(literal):
        raise ValueError(f"{name} must be one of {', '.join(map(repr, get_args(literal)))}, not {value!r}")
