"""Prepares the interpreter for the snapshot that componentize-py takes once the plugin is imported."""

import dis
import gc
import os
import random
import sys
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from importlib import import_module
from types import CodeType, ModuleType

from . import log
from ._traceback import is_plugin_file

# What common parts of the standard library import on first use.
_LATE_IMPORTS = """
    _strptime copy copyreg heapq locale unicodedata warnings
    encodings.ascii encodings.idna encodings.latin_1 encodings.punycode encodings.unicode_escape
    encodings.utf_8_sig encodings.utf_16 encodings.utf_16_be encodings.utf_16_le encodings.utf_32
""".split()
# What the standard library imports only for its command lines, self-tests and diagnostics, or to read packages.
_TOOLS = """
    _colorize argparse doctest getopt importlib.metadata importlib.readers pydoc statistics
    traceback tracemalloc unittest
""".split()

_MIB = 1 << 20
# Compiling the SDK and its imports takes this much, wherever the last live object lies.
_LEAST_MEMORY = 15 * _MIB
_BLOCK = 64 << 10
# The allocator deals in multiples of 16 bytes, of which it keeps 4.
_HOLE_SIZES = [*(_BLOCK >> shift for shift in range(8)), *range(496, 31, -16)]
_OVERHEAD = sys.getsizeof(b"") + 4
_plugs: deque[object] = deque()


def prepare() -> None:
    """No module can be loaded after the snapshot, so this loads those that will be wanted."""
    for name in _LATE_IMPORTS:
        import_module(name)
    scanned = {__name__}
    while names := sorted(sys.modules.keys() - scanned):
        scanned.update(names)
        for name in names:
            _import_for_functions(sys.modules[name])
    if "logging" in sys.modules:
        _route_logging()


def seal() -> None:
    """Leaves a heap of which a call writes, and so copies, few pages. Nothing should be freed afterwards."""
    _omit_async_support()
    # A collection would otherwise visit every page.
    gc.collect()
    _plug_holes()
    gc.freeze()


def resume() -> None:
    """Without a new seed, every call in every cluster would draw the same numbers."""
    random.seed(int.from_bytes(os.urandom(32)))


def _omit_async_support() -> None:
    """componentize-py would import this, and asyncio with it, although no function of the contract is async."""
    stand_in = ModuleType("componentize_py_async_support")
    vars(stand_in).update(callback=None, ByteStreamReader=None, StreamReader=None, FutureReader=None)
    for part in ("", ".streams", ".futures"):
        sys.modules.setdefault(stand_in.__name__ + part, stand_in)


def _plug_holes() -> None:
    """Zeroes free memory, which keeps it out of the component, and fills the small holes in it for good.

    The imports leave thousands, and a call that allocated from them would copy a page for nearly every object.
    """
    end = max(max(map(id, gc.get_objects())) + _MIB, _LEAST_MEMORY)
    # Wasmtime copies a memory for each call, in place of mapping it, if half is zeroes. Up to 3 MiB are already.
    zeroes = end // 2 - 3 * _MIB
    blocks: deque[object] = deque()
    for size in _HOLE_SIZES:
        while id(plug := (b"\0" if zeroes >= size else b"\1") * (size - _OVERHEAD)) < end:
            (blocks if size == _BLOCK else _plugs).append(plug)
            zeroes -= size
    while id(smallest := object()) < end:
        _plugs.append(smallest)


def _import_for_functions(module: ModuleType) -> None:
    file = getattr(module, "__file__", None)
    if not isinstance(file, str) or not file.endswith(".py") or not os.path.isfile(file):
        return
    with open(file, "rb") as source:
        code = compile(source.read(), file, "exec", dont_inherit=True)
    unwanted = [] if is_plugin_file(file) else _TOOLS
    for level, members, name in _inner_imports(code):
        if name not in unwanted:
            # The import may be an optional one. If not, it fails again where it stands.
            with suppress(Exception):
                __import__(name, vars(module), None, members, level)


def _inner_imports(outer: CodeType) -> Iterator[tuple[int, tuple[str, ...], str]]:
    """The level, members and name of each import in a function. A syntax tree would take megabytes of the heap."""
    for code in outer.co_consts:
        if not isinstance(code, CodeType):
            continue
        if dis.opmap["IMPORT_NAME"] in code.co_code[::2]:
            steps = [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]
            for level, members, step in zip(steps, steps[1:], steps[2:], strict=False):
                if step.opname == "IMPORT_NAME":
                    yield level.argval, members.argval or (), step.argval
        yield from _inner_imports(code)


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
