"""The one decoding engine: batches sentences and drives a search over them."""

import logging
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial
from itertools import groupby
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from polygon_hf.errors import PolygonError
from polygon_hf.model.decoder import Decoder
from polygon_hf.model.device import to_device
from polygon_hf.model.graphs import Graphs, copy_all, cuda_capture
from polygon_hf.model.output import Output
from polygon_hf.model.packing import Packed, bucket, round_up
from polygon_hf.model.search import Beam, Search, Strategy, TokenByToken
from polygon_hf.model.threads import side_by_side
from polygon_hf.model.weights import NEVER, Weights
from polygon_hf.text.tokenizer import EOS_ID

logger = logging.getLogger(__name__)

# For some sources and one of their language tokens, [vocabulary]: what translations into that language may use.
Allowed = Callable[[Sequence[list[int]], int], np.ndarray]
WIDTH_MULTIPLE = 8
HYPOTHESES = {"cpu": 512, "other": 4096}  # in a batch of sentences up to USUAL_WIDTH. Longer ones get fewer.
USUAL_WIDTH = 24
SHRINK_TO = 0.75  # of a batch. Dropping its finished sentences sooner saves steps, and copies the cache more often.
CHECK_EVERY = 8  # steps between looks at a GPU's progress


class Hypothesis(NamedTuple):
    tokens: list[int]  # ending with </s>
    score: float


class Engine:
    """Decodes with `weights`, which must have been made with gradients off.

    A source's first token is its language token. With exact weights and without `allowed`, the output is that of
    stock `generate`.
    """

    def __init__(self, weights: Weights, allowed: Allowed | None = None, batch_size: int | None = None) -> None:
        self.weights, self.allowed, self.batch_size = weights, allowed, batch_size
        self.graphs = Graphs(cuda_capture(weights.device)) if weights.device.type == "cuda" else None

    @cached_property
    def _whole_output(self) -> Output:
        return Output(self.weights)

    @torch.inference_mode()
    def update(self, weights: Weights) -> None:
        """Go on with newer weights of the same model. Graphs read fixed addresses, so for them these are copied."""
        if self.graphs:
            _ = self._whole_output, Output(weights)  # each adds its tensors to those of its weights
            copy_all(self.weights.tensors, weights.tensors)
        else:
            self.weights = weights
            vars(self).pop("_whole_output", None)

    @torch.inference_mode()
    def generate(
        self, sources: Sequence[list[int]], limits: Sequence[int], strategy: Strategy, independent: bool = True
    ) -> list[list[Hypothesis]]:
        """Hypotheses for each source, of at most its limit in tokens. A beam's come best first.

        With `independent`, a sentence's own length fixes its padding, so that rounding cannot make its
        result depend on its neighbours. Without, batches are fuller.
        """

        def search(batch: list[int]) -> list[list[Hypothesis]]:
            return self._run_in_memory([sources[i] for i in batch], [limits[i] for i in batch], strategy)

        batches = list(self._batches(sources, strategy.beams, independent))[::-1]  # the longest first
        if not self.allowed:
            _ = self._whole_output  # before any thread needs it
        # Samples come from one random generator, and so must be drawn in a fixed order.
        apart = self.weights.device.type == "cpu" and not strategy.temperature and not self.graphs
        results: list[list[Hypothesis]] = [[] for _ in sources]
        for batch, found in zip(batches, (side_by_side if apart else map)(search, batches), strict=True):
            for i, hypotheses in zip(batch, found, strict=True):
                results[i] = hypotheses
        return results

    def _batches(self, sources: Sequence[list[int]], beams: int, independent: bool) -> Iterator[list[int]]:
        device = "cpu" if self.weights.device.type == "cpu" else "other"

        def width(i: int) -> int:
            return round_up(len(sources[i]), WIDTH_MULTIPLE)

        def group(i: int) -> int:
            return width(i) if independent else 0

        def place(i: int) -> tuple[int, int, int]:
            """On a CPU, a batch in one language has fewer tokens to score."""
            language = sources[i][0] if self.allowed and device == "cpu" else 0
            return group(i), language, len(sources[i])

        for _, members in groupby(sorted(range(len(sources)), key=place), group):
            same = list(members)
            mean_width = max(USUAL_WIDTH, sum(map(width, same)) // len(same))
            most = self.batch_size or max(1, HYPOTHESES[device] * USUAL_WIDTH // mean_width // beams)
            yield from (part.tolist() for part in np.array_split(same, round_up(len(same), most) // most))

    def _run_in_memory(self, sources: list[list[int]], limits: list[int], strategy: Strategy) -> list[list[Hypothesis]]:
        """A batch that does not fit is halved."""
        try:
            return self._run(sources, limits, strategy)
        except (RuntimeError, MemoryError) as error:
            if not isinstance(error, torch.OutOfMemoryError | MemoryError) and "allocate" not in str(error):
                raise
        if len(sources) == 1:
            raise PolygonError("Out of memory on a single sentence. Use fewer beams.")
        halves = slice(len(sources) // 2), slice(len(sources) // 2, None)
        return [found for half in halves for found in self._run_in_memory(sources[half], limits[half], strategy)]

    def _output(self, sources: list[list[int]]) -> tuple[Output, Tensor | None]:
        """The output layer for a batch, and a bias [sentences, columns] that holds each sentence to its language."""
        if not self.allowed:
            return self._whole_output, None
        device, languages = self.weights.device, sorted({source[0] for source in sources})
        masks = np.stack([self.allowed(sources, language) for language in languages])
        if self.graphs:
            output = self._whole_output
        else:
            output = Output(self.weights, to_device(np.flatnonzero(masks.any(0)), device))
            if len(languages) == 1:
                return output, None
        bias = (~to_device(masks, device)[:, output.tokens] * NEVER).to(self.weights.dtype)
        return output, bias[to_device(np.searchsorted(languages, [source[0] for source in sources]), device)]

    def start(self, sources: list[list[int]], limits: list[int], strategy: Strategy) -> Search:
        """A search before its first step. For graphs it has one of few shapes, with the last sentence repeated."""
        weights, steps, width = self.weights, max(limits), WIDTH_MULTIPLE
        if self.graphs:
            extra = bucket(len(sources)) - len(sources)
            sources, limits = sources + sources[-1:] * extra, limits + [1] * extra
            steps, width = min(bucket(steps), weights.max_length), bucket(max(map(len, sources)))
        source = Packed(sources, weights.heads, weights.device, width)
        decoder = Decoder(weights, source, strategy.beams, steps, static=self.graphs is not None)
        output, bias = self._output(sources)
        kind = Beam if strategy.beams > 1 and not strategy.temperature else TokenByToken
        return kind(decoder, output, strategy, to_device(np.array(limits), weights.device), bias)

    def _run(self, sources: list[list[int]], limits: list[int], strategy: Strategy) -> list[list[Hypothesis]]:
        drive = self._replaying if self.graphs else self._shrinking
        tokens, scores = (x[: len(sources)].tolist() for x in drive(self.start(sources, limits, strategy), max(limits)))
        return [
            [Hypothesis(row[: row.index(EOS_ID) + 1], score) for row, score in zip(rows, row_scores, strict=True)]
            for rows, row_scores in zip(tokens, scores, strict=True)
        ]

    def _shrinking(self, search: Search, steps: int) -> tuple[Tensor, Tensor]:
        """Drop finished sentences as they add up."""
        tokens, scores = torch.empty_like(search.tokens), torch.empty_like(search.scores)
        places = torch.arange(len(tokens), device=tokens.device)
        for step in range(steps):
            search.step(first=step == 0)
            done = search.done.all(1)
            left = len(done) - int(done.sum())
            if not left:
                break
            size = round_up(left, 8) if left > 8 else left
            if size <= SHRINK_TO * len(done):
                tokens[places], scores[places] = search.tokens, search.scores
                kept = done.byte().argsort(stable=True)[:size]
                search.keep(kept)
                places = places[kept]
        tokens[places], scores[places] = search.tokens, search.scores
        return tokens, scores

    def _replaying(self, search: Search, steps: int) -> tuple[Tensor, Tensor]:
        """Replay every step after the first. If capture fails, take plain steps from here on."""
        assert self.graphs
        search.step(first=True)
        try:
            search, advance = self.graphs.adopt(search)
        except torch.OutOfMemoryError:
            raise
        except RuntimeError as error:
            logger.warning("Decoding without CUDA graphs, since capture failed: %s", error)
            self.graphs, advance = None, partial(search.step, first=False)
        for step in range(1, steps):
            if step % CHECK_EVERY == 0 and search.done.all():
                break
            advance()
        return search.tokens, search.scores
