"""The parameters of a request, which may come as JSON, as a form or in the address."""

import hmac
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from typing import Any

from starlette.exceptions import HTTPException
from starlette.requests import Request

from polygon_hf.errors import PolygonError
from polygon_hf.serving import MAX_ALTERNATIVES, MAX_CHARACTERS, MAX_REQUEST, MAX_TEXTS

MAX_FIELDS = 20
MAX_VALUE = 500  # characters of any parameter but the text


class Parameters:
    def __init__(self, values: Mapping[str, Any]) -> None:
        self.values = values

    def text(self, name: str, default: str | None = None) -> str:
        value = self.values.get(name) or default
        if value is None:
            raise PolygonError(f"Invalid request: missing {name} parameter.")
        if name != "q" and len(_checked(value, name)) > MAX_VALUE:
            raise PolygonError(f"Invalid request: {name} parameter is longer than {MAX_VALUE} characters.")
        return _checked(value, name)

    @property
    def is_batch(self) -> bool:
        return isinstance(self.values.get("q"), list)

    @property
    def texts(self) -> list[str]:
        texts = [_checked(text, "q") for text in self.values["q"]] if self.is_batch else [self.text("q")]
        if len(texts) > MAX_TEXTS or sum(map(len, texts)) > MAX_CHARACTERS:
            limits = f"{MAX_CHARACTERS:,} characters or {MAX_TEXTS:,} texts"
            raise HTTPException(413, f"The request holds more than the limit of {limits}. Send it as a file.")
        return texts

    @property
    def alternatives(self) -> int:
        try:
            return min(max(int(self.values.get("alternatives") or 0), 0), MAX_ALTERNATIVES)
        except (TypeError, ValueError, OverflowError):
            raise PolygonError("Invalid request: alternatives parameter is not a number.") from None


def _checked(value: object, name: str) -> str:
    """JSON can spell half a character, which nothing else can."""
    if not isinstance(value, str) or value.encode(errors="replace").decode() != value:
        raise PolygonError(f"Invalid request: {name} parameter is not text.")
    return value


@asynccontextmanager
async def read_parameters(request: Request, api_key: str | None) -> AsyncIterator[Parameters]:
    """An upload is deleted when the block ends."""
    async with request.form(max_files=1, max_fields=MAX_FIELDS, max_part_size=MAX_REQUEST) as form:
        is_json = request.headers.get("content-type", "").lower().startswith("application/json")
        parameters = Parameters({**request.query_params, **(await _json(request) if is_json else form)})
        if api_key and not hmac.compare_digest(parameters.text("api_key", "").encode(), api_key.encode()):
            raise HTTPException(403, "Invalid API key.")
        yield parameters


async def _json(request: Request) -> dict[str, Any]:
    try:
        values = await request.json()
    except (ValueError, RecursionError):
        values = None
    if not isinstance(values, dict):
        raise PolygonError("Invalid request: the body is not a JSON object.")
    return values
