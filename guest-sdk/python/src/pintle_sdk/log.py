"""The plugin's log. `print` and the `logging` module lead there too."""

import sys

from . import _host


def write(level: _host.Level, message: object) -> None:
    if _host.current:
        _host.current.log(level, str(message))
    else:
        print(f"{level}: {message}", file=sys.stderr)


def debug(message: object) -> None:
    write("debug", message)


def info(message: object) -> None:
    write("info", message)


def warn(message: object) -> None:
    write("warn", message)


def error(message: object) -> None:
    write("error", message)
