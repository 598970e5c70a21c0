"""Translated files, which wait in memory until they are fetched."""

import asyncio
import secrets
from urllib.parse import quote

from starlette.exceptions import HTTPException
from starlette.responses import Response

LIFETIME = 600  # seconds
MAX_HELD = 200_000_000  # bytes


class Downloads:
    def __init__(self) -> None:
        self._files: dict[str, tuple[str, bytes]] = {}

    def check_room(self) -> None:
        if sum(len(data) for _, data in self._files.values()) > MAX_HELD:
            raise HTTPException(429, "Too many translated files wait to be fetched. Try again in some minutes.")

    def keep(self, name: str, data: bytes) -> str:
        """The secret by which it can be fetched, once."""
        secret = secrets.token_urlsafe()
        self._files[secret] = name, data
        asyncio.get_running_loop().call_later(LIFETIME, self._files.pop, secret, None)
        return secret

    def hand_over(self, secret: str) -> Response:
        """As an attachment, so that a translated page never runs as this server's own."""
        if secret not in self._files:
            raise HTTPException(404, "This file was fetched already, or has expired.")
        name, data = self._files.pop(secret)
        disposition = f"attachment; filename*=UTF-8''{quote(name, safe='')}"
        return Response(data, headers={"Content-Disposition": disposition}, media_type="application/octet-stream")
