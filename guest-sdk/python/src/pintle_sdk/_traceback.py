"""Tells of an exception in one line. A component has no files, so there is no source to quote."""

import os
import re

_SDK = os.path.dirname(__file__) + "/"
# In a component, `os` and the other frozen modules claim another folder than the rest.
_STANDARD_LIBRARY = os.path.dirname(os.path.dirname(re.__file__)) + "/"
_BINDINGS = ("/world/", "/bundled/")
# componentize-py mounts each folder of the Python path at a number.
_MOUNT = re.compile(r"^/\d+/")
_MAX_CALLERS = 8


def is_plugin_file(file: str) -> bool:
    return not file.startswith((_SDK, _STANDARD_LIBRARY, *_BINDINGS, "<")) and not file.endswith("/_pintle_entry.py")


def _places(error: BaseException) -> list[str]:
    """The plugin's own frames, innermost first."""
    frames, step = [], error.__traceback__
    while step:
        frames.append((step.tb_frame.f_code.co_filename, step.tb_lineno))
        step = step.tb_next
    if isinstance(error, SyntaxError) and error.filename:
        frames.append((error.filename, error.lineno or 0))
    return [f"{_MOUNT.sub('', file)}:{line}" for file, line in reversed(frames) if is_plugin_file(file)]


def summary(error: BaseException) -> str:
    """Such as `KeyError: 'port' at plugin.py:12`."""
    try:
        text = error.msg if isinstance(error, SyntaxError) else str(error)
    except Exception:
        text = ""
    what = type(error).__name__ + (f": {text}" if text else "")
    return " at ".join([what, *_places(error)[:1]])


def details(error: BaseException) -> str:
    """The summary, with the callers and the cause."""
    line = ", called from ".join([summary(error), *_places(error)[1 : 1 + _MAX_CALLERS]])
    cause = error.__cause__ or (None if error.__suppress_context__ else error.__context__)
    return f"{line}; caused by {summary(cause)}" if cause else line
