"""Prepares the interpreter for the snapshot that componentize-py takes once the plugin is imported."""

import ast
import gc
import os
import sys
from contextlib import suppress
from importlib import import_module
from importlib.util import resolve_name
from pathlib import Path
from types import ModuleType

from . import log
from ._traceback import is_plugin_file

# What common parts of the standard library import on first use.
_LATE_IMPORTS = """
    _strptime copy copyreg heapq locale unicodedata warnings
    encodings.ascii encodings.idna encodings.latin_1 encodings.punycode encodings.unicode_escape
    encodings.utf_8_sig encodings.utf_16 encodings.utf_16_be encodings.utf_16_le encodings.utf_32
""".split()


def prepare() -> None:
    """No module can be loaded after the snapshot, so this loads those that will be wanted."""
    for name in _LATE_IMPORTS:
        import_module(name)
    scanned: set[str] = set()
    while names := sorted(sys.modules.keys() - scanned):
        scanned.update(names)
        for name in names:
            _import_for_functions(sys.modules[name])
    if "logging" in sys.modules:
        _route_logging()
    # A collection would otherwise visit, and so copy, every page of the snapshot.
    gc.collect()
    gc.freeze()


def resume() -> None:
    """Without a new seed, every call in every cluster would draw the same numbers."""
    if random := sys.modules.get("random"):
        random.seed(int.from_bytes(os.urandom(32)))


def _import_for_functions(module: ModuleType) -> None:
    file = getattr(module, "__file__", None)
    if not isinstance(file, str) or not file.endswith(".py") or not is_plugin_file(file) or not os.path.isfile(file):
        return
    tree = ast.parse(Path(file).read_bytes())
    functions = (node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef))
    for node in (node for function in functions for node in ast.walk(function)):
        # The import may be an optional one. If not, it fails again where it stands.
        with suppress(Exception):
            if isinstance(node, ast.Import):
                for alias in node.names:
                    import_module(alias.name)
            elif isinstance(node, ast.ImportFrom):
                name = resolve_name("." * node.level + (node.module or ""), module.__package__)
                __import__(name, fromlist=[alias.name for alias in node.names])


def _route_logging() -> None:
    import logging

    class Handler(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            writers = [(logging.ERROR, log.error), (logging.WARNING, log.warn), (logging.INFO, log.info)]
            next((write for level, write in writers if record.levelno >= level), log.debug)(self.format(record))

    root = logging.getLogger()
    if not root.handlers and root.level == logging.WARNING:
        root.setLevel(logging.INFO)
    root.handlers = [Handler()]
