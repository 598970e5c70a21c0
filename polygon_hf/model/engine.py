"""The one decoding engine: batches sentences and drives a search over them."""

import logging
from collections.abc import Callable, Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

import torch
from torch import Tensor

from polygon_hf.errors import PolygonError
from polygon_hf.model.decoder import Decoder
from polygon_hf.model.output import Output
from polygon_hf.model.packing import Packed, round_up
from polygon_hf.model.search import Beam, Search, Strategy, TokenByToken
from polygon_hf.model.weights import NEVER, Weights
from polygon_hf.text.tokenizer import EOS_ID

logger = logging.getLogger(__name__)

Step = Callable[[], object]
WIDTH_MULTIPLE = 8
CHECK_EVERY = 8  # steps between looks at a GPU's progress


class Hypothesis(NamedTuple):
    tokens: list[int]  # ending with </s>
    score: float


def capture_graph(step: Step) -> Step:
    """Record a step as a CUDA graph, without running it, and return its replay."""
    graph, stream = torch.cuda.CUDAGraph(), torch.cuda.Stream()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        graph.capture_begin(capture_error_mode="thread_local")
        try:
            step()
        finally:
            graph.capture_end()
    torch.cuda.current_stream().wait_stream(stream)
    return graph.replay


class Engine:
    """Decodes with `weights`, which must have been made with gradients off.

    `allowed` maps a source's first token, its language token, to a mask [vocabulary] of what may be
    generated. Without it the output is that of stock `generate`.
    """

    def __init__(self, weights: Weights, allowed: dict[int, Tensor] | None = None, batch_size: int | None = None):
        self.weights, self.allowed, self.batch_size = weights, allowed, batch_size
        self.capture: Callable[[Step], Step] | None = capture_graph if weights.device.type == "cuda" else None
        self._outputs: dict[tuple[int, ...], Output] = {}

    @torch.inference_mode()
    def generate(
        self, sources: Sequence[list[int]], limits: Sequence[int], strategy: Strategy, independent: bool = True
    ) -> list[list[Hypothesis]]:
        """Hypotheses for each source, of at most its limit in tokens. A beam's come best first.

        With `independent`, a sentence's own length fixes its padding, so that rounding cannot make its
        result depend on its neighbours. Without, batches are fuller.
        """
        results: list[list[Hypothesis]] = [[] for _ in sources]
        pending = list(self._batches(sources, strategy.beams, independent))
        while pending:
            batch = pending.pop()
            try:
                found = self._run([sources[i] for i in batch], [limits[i] for i in batch], strategy)
            except (RuntimeError, MemoryError) as error:
                if not isinstance(error, torch.OutOfMemoryError | MemoryError) and "allocate" not in str(error):
                    raise
                if len(batch) == 1:
                    raise PolygonError("Out of memory on a single sentence. Use fewer beams.") from None
                pending += [batch[: len(batch) // 2], batch[len(batch) // 2 :]]
                continue
            for i, hypotheses in zip(batch, found, strict=True):
                results[i] = hypotheses
        return results

    def _batches(self, sources: Sequence[list[int]], beams: int, independent: bool) -> Iterator[list[int]]:
        def width(i: int) -> int:
            return round_up(len(sources[i]), WIDTH_MULTIPLE)

        def group(i: int) -> int:
            return width(i) if independent else 0

        rows = 512 if self.weights.device.type == "cpu" else 4096
        order = sorted(range(len(sources)), key=lambda i: (group(i), self.allowed and sources[i][0], len(sources[i])))
        for _, members in groupby(order, group):
            same = list(members)
            mean_width = sum(map(width, same)) // len(same)
            size = self.batch_size or max(1, rows * 24 // max(mean_width, 24) // beams)
            size = -(-len(same) // -(-len(same) // size))
            yield from (same[start : start + size] for start in range(0, len(same), size))

    def _output(self, sources: list[list[int]]) -> tuple[Output, Tensor | None]:
        """The output layer for a batch's languages, and a bias that holds each sentence to its own."""
        languages = tuple(sorted({source[0] for source in sources})) if self.allowed else ()
        masks = torch.stack([self.allowed[language] for language in languages]) if self.allowed else None
        if languages not in self._outputs:
            self._outputs[languages] = Output(self.weights, None if masks is None else masks.any(0).nonzero()[:, 0])
        output = self._outputs[languages]
        if masks is None or len(languages) == 1:
            return output, None
        bias = (~masks[:, output.tokens] * NEVER).to(self.weights.dtype)
        return output, bias[[languages.index(source[0]) for source in sources]]

    def _run(self, sources: list[list[int]], limits: list[int], strategy: Strategy) -> list[list[Hypothesis]]:
        weights, steps = self.weights, max(limits)
        source = Packed(sources, weights.heads, weights.device, WIDTH_MULTIPLE)
        decoder = Decoder(weights, source, strategy.beams, steps, static=self.capture is not None)
        output, bias = self._output(sources)
        kind = Beam if strategy.beams > 1 and not strategy.temperature else TokenByToken
        search = kind(decoder, output, strategy, torch.tensor(limits, device=weights.device), bias)
        tokens, scores = (self._replaying if decoder.static else self._shrinking)(search, steps)
        return [
            [Hypothesis(row[: row.index(EOS_ID) + 1], score) for row, score in zip(rows, row_scores, strict=True)]
            for rows, row_scores in zip(tokens.tolist(), scores.tolist(), strict=True)
        ]

    def _shrinking(self, search: Search, steps: int) -> tuple[Tensor, Tensor]:
        """Drop finished sentences whenever a quarter of the batch has ended."""
        tokens, scores = torch.empty_like(search.tokens), torch.empty_like(search.scores)
        places = torch.arange(len(tokens), device=tokens.device)
        for step in range(steps):
            search.step(first=step == 0)
            done = search.done.all(1)
            left = len(done) - int(done.sum())
            if not left:
                break
            size = round_up(left, 8) if left > 8 else left
            if size <= 0.75 * len(done):
                tokens[places], scores[places] = search.tokens, search.scores
                kept = done.byte().argsort(stable=True)[:size]
                search.keep(kept)
                places = places[kept]
        tokens[places], scores[places] = search.tokens, search.scores
        return tokens, scores

    def _replaying(self, search: Search, steps: int) -> tuple[Tensor, Tensor]:
        """Capture the second step and replay it. If capture fails, take plain steps from here on."""
        assert self.capture
        search.step(first=True)

        def plain() -> None:
            search.step(first=False)

        try:
            advance = self.capture(plain)
        except torch.OutOfMemoryError:
            raise
        except RuntimeError as error:
            logger.warning("Decoding without CUDA graphs, since capture failed: %s", error)
            self.capture, advance = None, plain
        for step in range(1, steps):
            if step % CHECK_EVERY == 0 and search.done.all():
                break
            advance()
        return search.tokens, search.scores
