"""The application, and the server that runs it."""

import asyncio
import socket
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

import uvicorn
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import Request
from starlette.responses import FileResponse, JSONResponse, Response
from starlette.routing import Route

from polygon_hf.documents.document import SUFFIXES
from polygon_hf.errors import PolygonError
from polygon_hf.inference.translator import Translator
from polygon_hf.serving import MAX_CHARACTERS, MAX_REQUEST, MAX_UPLOAD
from polygon_hf.serving.api import Api
from polygon_hf.serving.description import language_list
from polygon_hf.serving.guard import Guard, refusal

PAGE = Path(__file__).with_name("page")
MAX_CONNECTIONS = 256  # more are answered with 503


def create_app(
    translator: Translator,
    scores: list[dict[str, Any]],
    host: str = "127.0.0.1",
    api_key: str | None = None,
    origins: Sequence[str] = (),
) -> Starlette:
    api, languages = Api(translator, api_key), language_list(translator.languages)
    settings = {
        "charLimit": MAX_CHARACTERS,
        "uploadLimit": MAX_UPLOAD,
        "apiKeys": bool(api_key),
        "keyRequired": bool(api_key),
        "suggestions": False,
        "filesTranslation": True,
        "supportedFilesFormat": list(SUFFIXES),
        "language": {"source": languages[0], "target": languages[1]},
        "scores": scores,
    }

    @asynccontextmanager
    async def lifespan(_: Starlette) -> AsyncIterator[None]:
        worker = asyncio.create_task(api.batcher.run())
        yield
        worker.cancel()

    routes = [
        Route("/translate", api.translate, methods=["POST"], max_body_size=MAX_REQUEST),
        Route("/detect", api.detect, methods=["POST"], max_body_size=MAX_REQUEST),
        Route("/translate_file", api.translate_file, methods=["POST"], max_body_size=MAX_UPLOAD),
        Route("/download_file/{secret}", api.download_file, name="download_file"),
        Route("/languages", lambda _: JSONResponse(languages), methods=["GET", "POST"]),
        Route("/frontend/settings", lambda _: JSONResponse(settings)),
        Route("/", lambda _: FileResponse(PAGE / "index.html")),
        Route("/page.js", lambda _: FileResponse(PAGE / "page.js", media_type="text/javascript")),
        Route("/page.css", lambda _: FileResponse(PAGE / "page.css")),
    ]
    middleware = [
        Middleware(CORSMiddleware, allow_origins=origins, allow_methods=["GET", "POST"], allow_headers=["*"]),
        Middleware(Guard, host, origins),
    ]
    handlers = {PolygonError: _answer_error, HTTPException: _answer_error}
    return Starlette(routes=routes, middleware=middleware, exception_handlers=handlers, lifespan=lifespan)


async def _answer_error(_: Request, error: Exception) -> Response:
    return refusal(error.status_code, error.detail) if isinstance(error, HTTPException) else refusal(400, str(error))


def create_server(app: Starlette) -> uvicorn.Server:
    """With no access log, since an address may hold the text."""
    config = uvicorn.Config(
        app, access_log=False, log_level="error", limit_concurrency=MAX_CONNECTIONS, timeout_graceful_shutdown=5
    )
    return uvicorn.Server(config)


def listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (OSError, OverflowError) as error:
        raise PolygonError(f"Cannot listen on {host}, port {port}: {error}. Try another --port or --host.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or each answer's body would wait for an ACK
    return listener
