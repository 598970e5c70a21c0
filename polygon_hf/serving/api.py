"""The routes of LibreTranslate's API."""

import asyncio
from collections.abc import Sequence
from functools import partial
from pathlib import PureWindowsPath
from typing import Any

from starlette.datastructures import UploadFile
from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from polygon_hf.documents.document import Document
from polygon_hf.errors import PolygonError
from polygon_hf.inference.documents import open_document
from polygon_hf.inference.lines import Result
from polygon_hf.inference.sentence_model import Translation
from polygon_hf.inference.translator import Translator
from polygon_hf.serving.batching import Batcher, Task
from polygon_hf.serving.downloads import Downloads
from polygon_hf.serving.parameters import read_parameters

AUTO = "auto"
FILES_AT_ONCE = 2  # others wait unread, since a parsed document takes many times its size


class Api:
    def __init__(self, translator: Translator, api_key: str | None) -> None:
        self.translator, self.api_key = translator, api_key
        self.batcher, self.downloads = Batcher(translator), Downloads()
        self._turn = asyncio.Semaphore(FILES_AT_ONCE)

    async def translate(self, request: Request) -> Response:
        async with read_parameters(request, self.api_key) as given:
            texts, format, alternatives = given.texts, given.text("format", "text"), given.alternatives
            source, target = given.text("source"), self.translator.language(given.text("target"))
        if format not in ("text", "html"):
            raise PolygonError(f"The format {format[:30]} is not supported. Use text or html.")
        pages = await asyncio.to_thread(_pages, texts, source, target) if format == "html" else None
        detected = None
        if source == AUTO:
            detected = (await self._detect([text for page in pages for text in page.texts] if pages else texts))[0]
        task = Task(detected["language"] if detected else self.translator.language(source), target, alternatives + 1)
        results = await (self._documents(pages, task) if pages else self._texts(texts, task))
        lists: dict[str, list[Any]] = {"translatedText": [result.best[0].text for result in results]}
        if alternatives:
            lists["alternatives"] = [_alternatives(result) for result in results]
        if detected:
            lists["detectedLanguage"] = [detected] * len(results)
        answer = {key: values if given.is_batch else values[0] for key, values in lists.items()}
        untranslated = sum(result.untranslated for result in results)
        return JSONResponse(answer | ({"untranslated": untranslated} if untranslated else {}))

    async def detect(self, request: Request) -> Response:
        async with read_parameters(request, self.api_key) as given:
            return JSONResponse(await self._detect(given.texts))

    async def translate_file(self, request: Request) -> Response:
        async with read_parameters(request, self.api_key) as given, self._turn:
            upload, source = given.values.get("file"), given.text("source")
            target = self.translator.language(given.text("target"))
            if not isinstance(upload, UploadFile) or not upload.filename:
                raise PolygonError("Invalid request: missing file parameter.")
            self.downloads.check_room()
            name = PureWindowsPath(upload.filename).name  # without folders of either kind
            format, column = given.text("format", "") or None, given.text("column", "") or None
            read = partial(open_document, await upload.read(), name, target=target, format=format, column=column)
            await upload.close()
            if source == AUTO:
                source = (await self._detect((await asyncio.to_thread(read, AUTO)).texts))[0]["language"]
            task = Task(self.translator.language(source), target, 1)
            data, untranslated = await self._write(await asyncio.to_thread(read, task.source), task)
        path = PureWindowsPath(name)
        secret = self.downloads.keep(f"{path.stem.removesuffix(f'.{task.source}')}.{target}{path.suffix}", data)
        url = request.url_for("download_file", secret=secret)
        return JSONResponse({"translatedFileUrl": str(url), "untranslated": untranslated})

    async def download_file(self, request: Request) -> Response:
        if request.method == "HEAD":  # a look at the link must not use it up
            return Response()
        return self.downloads.hand_over(request.path_params["secret"])

    async def _detect(self, texts: Sequence[str]) -> list[dict[str, Any]]:
        shares = await self.batcher.call(lambda: self.translator.detect(" ".join(texts[:20])))
        return [{"confidence": round(100 * share, 1), "language": code} for code, share in shares.items()]

    async def _texts(self, texts: Sequence[str], task: Task) -> list[Result]:
        if task.source == task.target:
            return [Result([Translation(text, 0.0)], 0) for text in texts]
        return await self.batcher.translate(texts, task)

    async def _documents(self, documents: list[Document], task: Task) -> list[Result]:
        found = iter(await self._texts([text for document in documents for text in document.texts], task._replace(n=1)))
        shares = [[next(found) for _ in document.texts] for document in documents]
        written = await asyncio.to_thread(lambda: list(map(_written, documents, shares)))
        return [Result([Translation(data.decode(), 0.0)], untranslated) for data, untranslated in written]

    async def _write(self, document: Document, task: Task) -> tuple[bytes, int]:
        return await asyncio.to_thread(_written, document, await self._texts(document.texts, task))


def _pages(texts: list[str], source: str, target: str) -> list[Document]:
    return [open_document(text.encode(), "q", source, target, "html") for text in texts]


def _written(document: Document, results: list[Result]) -> tuple[bytes, int]:
    """The file, and how many of its sentences came back as they were."""
    return document.write([result.best[0].text for result in results]), sum(result.untranslated for result in results)


def _alternatives(result: Result) -> list[str]:
    return list(dict.fromkeys(option.text for option in result.best))[1:]
