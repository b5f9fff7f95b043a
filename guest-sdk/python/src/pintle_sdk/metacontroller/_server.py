"""Runs a hook's own `http.server` handler, with buffers in place of its sockets."""

import socketserver
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler
from io import BytesIO
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import Any, NoReturn

from .. import log


class _Serving(BaseException):
    """Ends the hook's file at the point where it would wait for requests."""


@contextmanager
def _replacing(owner: object, **attributes: object) -> Iterator[None]:
    originals = {name: getattr(owner, name) for name in attributes}
    for name, value in attributes.items():
        setattr(owner, name, value)
    try:
        yield
    finally:
        for name, value in originals.items():
            setattr(owner, name, value)


class Server:
    def __init__(self, file: Path) -> None:
        started: list[Any] = []

        def bind(server: Any, address: tuple[str, int], handler: object, *_: object, **__: object) -> None:
            socketserver.BaseServer.__init__(server, address, handler)  # type: ignore[arg-type]
            server.server_name, server.server_port = address[:2]
            server.socket = BytesIO()
            started.append(server)

        def serve(*_: object, **__: object) -> NoReturn:
            raise _Serving

        # Under a name in `sys.modules`, the build finds the imports in its functions.
        module = sys.modules[f"_pintle_hook_{file.stem}"] = ModuleType("__main__")
        module.__file__ = str(file)
        with (
            _replacing(socketserver.TCPServer, __init__=bind, serve_forever=serve, handle_request=serve),
            _replacing(sys, argv=[str(file)], path=[str(file.parent), *sys.path]),
            suppress(_Serving),
        ):
            exec(compile(file.read_bytes(), file, "exec", dont_inherit=True), vars(module))  # noqa: S102
        if not started:
            raise TypeError(f"{file.name} starts no server: a hook must serve with http.server.HTTPServer")
        self._server = started[-1]
        # The standard library imports some modules on first use, which is too late in a component.
        _exchange(BaseHTTPRequestHandler, self._server, "/", "", is_logged=False)

    def post(self, path: str, body: str) -> tuple[int, str]:
        """The status and the body of the response. Without a response, the status is 0."""
        return _exchange(self._server.RequestHandlerClass, self._server, path, body, is_logged=True)


def _exchange(handler: Any, server: object, path: str, body: str, *, is_logged: bool) -> tuple[int, str]:
    content = body.encode()
    headers = f"Host: hook\r\nContent-Type: application/json\r\nContent-Length: {len(content)}\r\nConnection: close"
    request, response = BytesIO(f"POST {path} HTTP/1.1\r\n{headers}\r\n\r\n".encode() + content), BytesIO()
    connection = SimpleNamespace(
        makefile=lambda *_: request, sendall=response.write, settimeout=lambda _: None, setsockopt=lambda *_: None
    )

    def log_message(_: object, format: str, *arguments: object) -> None:
        if is_logged:
            log.debug(format % arguments)

    with _replacing(BaseHTTPRequestHandler, log_message=log_message):
        handler(connection, ("pintle", 0), server)
    head, _, text = response.getvalue().decode(errors="replace").partition("\r\n\r\n")
    code = head.partition(" ")[2][:3]
    return int(code) if code.isdecimal() else 0, text
