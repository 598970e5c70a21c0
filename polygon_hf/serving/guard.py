"""Refuses other sites' pages and oversized requests before they are read, and keeps users' text out of the log."""

import ipaddress
import logging
import socket
from collections.abc import Sequence
from urllib.parse import urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.requests import ClientDisconnect
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from polygon_hf.serving import MAX_REQUEST, MAX_UPLOAD

logger = logging.getLogger(__name__)

HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src data:; frame-ancestors 'none'; base-uri 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


def refusal(status: int, message: str) -> JSONResponse:
    return JSONResponse({"error": message}, status)


def is_loopback(host: str) -> bool:
    return host == "localhost" or (_is_address(host) and ipaddress.ip_address(host).is_loopback)


def _is_address(host: str) -> bool:
    try:
        ipaddress.ip_address(host)
    except ValueError:
        return False
    return True


def _host_name(url: str) -> str:
    try:
        return urlsplit(url).hostname or ""
    except ValueError:
        return ""


class Guard:
    """`host` is the address that the server listens on, and `origins` are the sites whose pages may call it."""

    def __init__(self, app: ASGIApp, host: str, origins: Sequence[str]) -> None:
        self.app, self.origins, self.is_private = app, origins, is_loopback(host)
        machine = socket.gethostname().lower()
        self.names = {"localhost", host.lower(), machine, f"{machine}.local", *map(_host_name, origins)}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(HEADERS)
            await send(message)

        try:
            await (self._refusal(scope) or self.app)(scope, receive, send_with_headers)
        except ClientDisconnect:
            pass
        except Exception as error:  # its message might quote the text
            logger.error("A request failed with %s.", type(error).__name__)
            await refusal(500, "The server could not translate this.")(scope, receive, send_with_headers)

    def _refusal(self, scope: Scope) -> JSONResponse | None:
        headers = Headers(scope=scope)
        host, origin = headers.get("host", ""), headers.get("origin")
        if "*" not in self.origins:
            if origin is not None and origin not in self.origins and origin.partition("://")[2] != host:
                return refusal(403, "Pages of other sites may not use this server. It allows one with --allow_origin.")
            # A site can point its own name at this address, and so pass for this server's page.
            name = _host_name(f"//{host}")
            if (self.is_private or origin) and name not in self.names and not _is_address(name):
                return refusal(403, "This server does not go by that name. It takes one with --allow_origin.")
        limit = MAX_UPLOAD if scope["path"] == "/translate_file" else MAX_REQUEST
        if int(headers.get("content-length", 0)) > limit:
            return refusal(413, f"The request is larger than the limit of {limit:,} bytes.")
        return None
