"""A small read-only web server for the live page."""

import ipaddress
import re
import socket
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import urlsplit

# A path's handler gives the content type and the body, or None for "not found".
Routes = Mapping[str, Callable[[], tuple[str, bytes] | None]]
MOST_CONNECTIONS = 16


def is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host.lower() == "localhost"


def names_loopback(host_header: str) -> bool:
    """A web site can point its own name at 127.0.0.1, but it cannot forge the Host header."""
    return is_loopback(re.sub(r":\d*$", "", host_header).strip("[]"))


class PageServer(ThreadingHTTPServer):
    def __init__(self, host: str, port: int, routes: Routes) -> None:
        self.routes, self.private = routes, is_loopback(host)
        self._slots = threading.BoundedSemaphore(MOST_CONNECTIONS)
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        super().__init__((host, port), _Handler)

    def process_request(self, request: Any, client_address: Any) -> None:
        if self._slots.acquire(blocking=False):
            super().process_request(request, client_address)
        else:
            self.shutdown_request(request)

    def finish_request(self, request: Any, client_address: Any) -> None:
        try:
            with suppress(ConnectionError):
                super().finish_request(request, client_address)
        finally:
            self._slots.release()


class _Handler(BaseHTTPRequestHandler):
    server: PageServer
    timeout = 5

    def do_GET(self) -> None:
        if self.server.private and not names_loopback(self.headers.get("Host", "")):
            self.send_error(HTTPStatus.FORBIDDEN)
            return
        route = self.server.routes.get(urlsplit(self.path).path)
        answer = route() if route else None
        if answer is None:
            self.send_error(HTTPStatus.NOT_FOUND)
            return
        self.send_response(HTTPStatus.OK)
        self.send_header("Content-Type", answer[0])
        self.send_header("Content-Length", str(len(answer[1])))
        self.send_header("Cache-Control", "no-store")
        self.send_header("Cross-Origin-Resource-Policy", "same-origin")
        self.end_headers()
        self.wfile.write(answer[1])

    def log_message(self, *_: Any) -> None:
        """A page polls several times a second."""
