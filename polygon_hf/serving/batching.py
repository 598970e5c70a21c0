"""One thread runs the model, and requests that wait together share a batch."""

import asyncio
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple, TypeVar

from polygon_hf.errors import PolygonError
from polygon_hf.inference.lines import Result
from polygon_hf.inference.translator import Translator
from polygon_hf.model.threads import prefer_side_by_side

SHARE = 20_000  # characters of one request in a batch. Less lets short requests in sooner, and slows long ones.
BATCH = 100_000  # characters in a batch
PATIENCE = 0.005  # seconds to wait for one more of the clients that the last batch served
T = TypeVar("T")


class Task(NamedTuple):
    source: str
    target: str
    n: int


class _Job(NamedTuple):
    task: Task
    texts: list[str]
    answer: asyncio.Future[list[Result]]


class Batcher:
    def __init__(self, translator: Translator) -> None:
        self.translator = translator
        self._thread = ThreadPoolExecutor(1, initializer=prefer_side_by_side)
        self._waiting: list[_Job] = []
        self._arrived = asyncio.Event()

    async def translate(self, texts: Sequence[str], task: Task) -> list[Result]:
        results: list[Result] = []
        for share in _shares(texts):
            job = _Job(task, share, asyncio.get_running_loop().create_future())
            self._waiting.append(job)
            self._arrived.set()
            results += await job.answer
        return results

    async def call(self, work: Callable[[], T]) -> T:
        """Run anything else that uses the model."""
        return await asyncio.get_running_loop().run_in_executor(self._thread, work)

    async def run(self) -> None:
        expected = 1
        while True:
            await self._gather(expected)
            batch = self._take()
            await self._answer(batch)
            expected = len(batch) + len(self._waiting)

    async def _gather(self, expected: int) -> None:
        """A client that has its answer soon asks again. Without a wait, clients would take turns in half batches."""
        while len(self._waiting) < expected:
            self._arrived.clear()
            try:
                await asyncio.wait_for(self._arrived.wait(), PATIENCE if self._waiting else None)
            except TimeoutError:
                return

    def _take(self) -> list[_Job]:
        """The oldest job, and those that can go with it."""
        batch, rest, size = [], [], 0
        for job in self._waiting:
            if job.task == self._waiting[0].task and size < BATCH:
                batch.append(job)
                size += sum(map(len, job.texts))
            else:
                rest.append(job)
        self._waiting = rest
        return batch

    async def _answer(self, batch: list[_Job]) -> None:
        texts = [text for job in batch for text in job.texts]
        try:
            results = await self.call(lambda: self.translator.results(texts, *batch[0].task))
        except Exception as error:
            for job in batch:
                if isinstance(error, PolygonError) and len(batch) > 1:
                    await self._answer([job])  # one client's bad text must not fail the others
                elif not job.answer.done():
                    job.answer.set_exception(error)
            return
        for job in batch:
            own, results = results[: len(job.texts)], results[len(job.texts) :]
            if not job.answer.done():
                job.answer.set_result(own)


def _shares(texts: Sequence[str]) -> Iterator[list[str]]:
    share, size = [], 0
    for text in texts:
        share.append(text)
        size += len(text)
        if size >= SHARE:
            yield share
            share, size = [], 0
    if share:
        yield share
