"""Serves the page of one session on the loopback interface, to whoever has its token.

`GET /` is the page. Its script posts a `Request` to `/NAME`, and gets the parts of the page that
have changed. No request names a path: a trace comes and goes in the body.
"""

import hmac
import secrets
import socketserver
import sys
import threading
from collections.abc import Callable
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from typing import Annotated, Any
from urllib.parse import parse_qs

import msgspec

from checker.language.errors import SpecError
from checker.language.show import printable
from checker.live import view
from checker.live.session import Session

_HOST = "127.0.0.1"
_MOST_BYTES, _MOST_BYTES_OF_TRACES = 1 << 16, 1 << 25


class Request(msgspec.Struct, forbid_unknown_fields=True):
    """What the page shows, and the arguments of what it asks for."""

    version: int = -1  # of the session, to which `at` and `index` refer
    at: int = 0
    filter: str = ""
    index: int = 0
    name: str | None = None
    seconds: Annotated[float, msgspec.Meta(gt=0, le=3600)] = 10
    files: dict[str, bytes] = {}  # each name is only for messages


_ACTIONS: dict[str, Callable[[Session, Request], None]] = {
    "/poll": lambda session, request: None,
    "/look": lambda session, request: None,
    "/take": lambda session, request: session.take(request.index),
    "/start": lambda session, request: session.start(request.index),
    "/switch": lambda session, request: session.switch(request.index),
    "/find": lambda session, request: session.find(request.name, request.seconds),
    "/open": lambda session, request: session.open_uploaded(request.files),
}


class Server(socketserver.ThreadingTCPServer):
    """The server of one session. It is not an `HTTPServer`, which would ask DNS for its name."""

    daemon_threads = True  # so that Ctrl-C does not wait for a search
    allow_reuse_address = sys.platform != "win32"  # where that would let two servers share a port

    def __init__(self, session: Session, port: int = 0) -> None:
        try:
            super().__init__((_HOST, port), _Handler)
        except OSError as error:
            hint = "Give another --port, or leave it out."
            raise SpecError(f"Cannot serve on port {port}: {error.strerror}. {hint}") from None
        self.session, self.token = session, secrets.token_urlsafe(24)
        self.url = f"http://{_HOST}:{self.server_address[1]}/?token={self.token}"
        self._lock = threading.Lock()

    def answer(self, route: str, request: Request) -> dict[str, Any]:
        session = self.session
        if route == "/stop":  # the search has the lock
            session.stop.set()
            return {}
        with self._lock:
            if route == "/save":
                return {"name": f"{session.model.name}.jsonl", "text": session.trace()}
            session.reload_if_changed()
            is_current = request.version == session.version
            if is_current and route == "/poll":
                return {}
            # After a reload, or a step in another tab, an index would mean another step.
            if is_current or route == "/open":
                try:
                    session.go(request.at if is_current else session.at)
                    _ACTIONS[route](session, request)
                except SpecError as error:
                    session.tell(str(error), "violated")
            return view.parts(session, request.filter, request.version != session.version)

    def handle_error(self, request: Any, client_address: Any) -> None:
        """Say nothing of a tab that was closed before its answer came."""
        if not isinstance(sys.exception(), OSError):
            super().handle_error(request, client_address)


class _Refusal(Exception):
    def __init__(self, status: HTTPStatus, text: str) -> None:
        self.status, self.text = status, text


class _Handler(BaseHTTPRequestHandler):
    server: Server
    timeout = 30  # seconds that a client may stay silent

    def do_GET(self) -> None:
        self._reply(self._page)

    def do_POST(self) -> None:
        self._reply(self._action)

    def log_message(self, format: str, *args: Any) -> None:
        """Log nothing, since an address has the token in it."""

    def _page(self) -> tuple[str, bytes]:
        route, _, query = self.path.partition("?")
        self._admit(parse_qs(query).get("token", [""])[0])
        if route != "/":
            raise _Refusal(HTTPStatus.NOT_FOUND, "There is no such page.")
        return "text/html", view.page(self.server.session).encode()

    def _action(self) -> tuple[str, bytes]:
        self._admit(self.headers.get("Authorization", "").removeprefix("Bearer "))
        if self.path not in (*_ACTIONS, "/save", "/stop"):
            raise _Refusal(HTTPStatus.NOT_FOUND, "There is no such request.")
        most = _MOST_BYTES_OF_TRACES if self.path == "/open" else _MOST_BYTES
        try:
            size = msgspec.json.decode(self.headers.get("Content-Length", "0"), type=int)
            if not 0 <= size <= most:
                text = f"A request may have at most {most:,} bytes."
                raise _Refusal(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, text)
            request = msgspec.json.decode(self.rfile.read(size), type=Request)
        except (msgspec.DecodeError, UnicodeError) as error:
            raise _Refusal(HTTPStatus.BAD_REQUEST, f"The request is not valid: {error}.") from None
        return "application/json", msgspec.json.encode(self.server.answer(self.path, request))

    def _admit(self, token: str) -> None:
        """Refuse another site, even one whose name leads to this machine, and a wrong token."""
        host = self.headers.get("Host", "")
        # Any port will do, since a tunnel such as `ssh -L` may have another.
        is_local = host.partition(":")[0] in (_HOST, "localhost")
        if not is_local or self.headers.get("Origin") not in (None, f"http://{host}"):
            raise _Refusal(HTTPStatus.FORBIDDEN, "Requests from other origins are refused.")
        if not hmac.compare_digest(token.encode(errors="replace"), self.server.token.encode()):
            text = "The token is missing or wrong. Open the address that checker explore printed."
            raise _Refusal(HTTPStatus.FORBIDDEN, text)

    def _reply(self, make: Callable[[], tuple[str, bytes]]) -> None:
        try:
            status, (kind, body) = HTTPStatus.OK, make()
        except _Refusal as refusal:
            status, kind, body = refusal.status, "text/plain", printable(refusal.text).encode()
        except Exception as error:
            cause = (
                error if isinstance(error, SpecError) else f"The checker itself failed: {error!r}."
            )
            status, kind = HTTPStatus.INTERNAL_SERVER_ERROR, "text/plain"
            body = printable(str(cause)).encode()
        self.send_response(status)
        for name, value in {
            "Content-Type": f"{kind}; charset=utf-8",
            "Content-Length": str(len(body)),
            "Content-Security-Policy": f"{view.policy()}; frame-ancestors 'none'",
            "Cache-Control": "no-store",
            "Cross-Origin-Resource-Policy": "same-origin",
            "Referrer-Policy": "same-origin",
            "X-Content-Type-Options": "nosniff",
        }.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)
