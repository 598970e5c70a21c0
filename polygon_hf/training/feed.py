"""The supply of batches: a block is planned whenever the last one is used up."""

from collections import deque
from collections.abc import Callable, Sequence
from functools import cache, partial
from random import Random
from typing import Any

import numpy as np
import torch

from polygon_hf.errors import PolygonError
from polygon_hf.model.device import release_memory
from polygon_hf.model.engine import Engine
from polygon_hf.model.marian import view_weights
from polygon_hf.model.scoring import Row
from polygon_hf.model.weights import Weights
from polygon_hf.text.tokenizer import EOS_ID
from polygon_hf.text.words import PLACEHOLDERS
from polygon_hf.training.batches import Batch, Term, deal, plan_block, reconstruction_losses, score_rows
from polygon_hf.training.edges import SENTENCES
from polygon_hf.training.objectives.base import Block, Example
from polygon_hf.training.parts import TrainingParts
from polygon_hf.training.recipe import Recipe
from polygon_hf.training.schedules import Schedule
from polygon_hf.training.warm_shares import warm_shares

ATTEMPTS = 20
RELEASE_EVERY = 8  # blocks. More often keeps less memory, and the system must then hand it over again.
COMMON = 2000  # tokens of a language that a back-translation may always use. More are slower.
TRANSLATED_TOGETHER = 128  # sentences on a CPU. More share more work, but have more tokens to score.


class BatchQueue:
    def __init__(self, args: Recipe, parts: TrainingParts) -> None:
        self.args, self.parts = args, parts
        self.warm_start = Schedule(args.warm_start)
        self.blocks = 0
        self.pending: deque[Batch] = deque()
        self._engine: Engine | None = None
        codec = parts.codec
        self.seen = {codec.tag(code): counts > 0 for code, counts in parts.token_counts.items()}
        for mask in self.seen.values():
            mask[[codec.vocab[" " + mark] for mark in PLACEHOLDERS]] = True
        self.common = {
            codec.tag(code): counts >= np.sort(counts)[-COMMON:][0] for code, counts in parts.token_counts.items()
        }
        lengths = {codec.tag(code): counts.sum() / counts[EOS_ID] for code, counts in parts.token_counts.items()}
        self.stretch = {tag: length / min(lengths.values()) for tag, length in lengths.items()}

    def next(self, progress: float) -> Batch:
        for _ in range(ATTEMPTS):
            if self.pending:
                return self.pending.popleft()
            self.pending.extend(self._plan(progress))
        raise PolygonError(
            "There is nothing to train on: every loss weight is 0, or every sentence is over --max_length."
        )

    def _plan(self, progress: float) -> list[Batch]:
        args, parts = self.args, self.parts
        random = Random(f"{args.seed} {args.process_index} {self.blocks}")
        torch.manual_seed(random.getrandbits(63))
        self.blocks += 1
        if self.blocks % RELEASE_EVERY == 0:
            release_memory()
        engine = cache(self._fresh_engine)
        # A short run needs fresh translations more often.
        steps = max(2, min(args.steps_per_generation, args.max_steps // 8))
        assert args.per_device_train_batch_size
        size = max(1, steps // (2 if args.alternate_objectives else 1)) * args.per_device_train_batch_size
        block = Block(
            size,
            progress,
            random,
            parts.sampler,
            parts.codec,
            args.max_length,
            partial(score_rows, partial(self._weights_to_score, engine)),
            self.stretch,
            parts.splitters,
            self.blocks * size * args.world_size / sum(map(len, parts.sampler.texts.values())),
        )
        if parts.monolingual:
            self._fill(block, engine)
        return deal(plan_block(parts.objectives, block, engine), steps, args.alternate_objectives, random)

    def _fill(self, block: Block, engine: Callable[[], Engine]) -> None:
        """Draw the sentences to back-translate, and share them between the lexicon and the model."""
        parts, edges, asked = self.parts, self.parts.edges, self.warm_start(block.progress)
        if edges and (asked < 1 or parts.inherited) and edges.due(self.blocks):
            texts = {(a, b): parts.sampler.texts[a].held_out[a][:SENTENCES] for a, b in edges.directions}
            edges.update(reconstruction_losses(texts, block, engine()), self.blocks)
        if edges:
            block.teachers, block.lenders = edges.teachers, edges.lenders
        shares = warm_shares(asked, parts)
        block.thinned = {direction: share / asked for direction, share in shares.items() if share < asked}
        for draw in parts.sampler.draw(block.size, block.random, edges.needs() if edges else None):
            is_warm = block.random.random() < shares[draw.language, draw.other]
            (block.warm if is_warm else block.online).append(draw)

    @torch.no_grad()
    def _fresh_engine(self) -> Engine:
        """With the model as it stands."""
        if self.parts.embeddings:
            self.parts.embeddings.fold()
        weights = view_weights(self.parts.model, self.args.dtype, approximate=True)
        if self._engine:
            self._engine.update(weights)
        else:
            self._engine = Engine(weights, self._allowed, TRANSLATED_TOGETHER if weights.target.is_cpu else None)
        return self._engine

    def _weights_to_score(self, engine: Callable[[], Engine], rows: Sequence[Row]) -> Weights:
        if not self.parts.embeddings:
            return engine().weights
        shortlist = self.parts.embeddings.shortlist(rows, np.random.default_rng(self.blocks))
        return view_weights(self.parts.model, self.args.dtype, shortlist)

    def _allowed(self, sources: Sequence[list[int]], tag: int) -> np.ndarray:
        """[tokens]: what a translation into one language may use. Holding it to that language stops copying."""
        if not self.parts.embeddings:
            return self.seen[tag]
        return self.seen[tag] & (self.common[tag] | self.parts.embeddings.suggested(sources, tag))

    def state(self) -> dict[str, Any]:
        edges = {"edges": self.parts.edges.state()} if self.parts.edges else {}
        return {"blocks": self.blocks, "pending": list(self.pending), **edges}

    def restore(self, state: dict[str, Any]) -> None:
        self.blocks = state["blocks"]
        if self.parts.edges:
            self.parts.edges.restore(state["edges"])
        self.pending = deque(
            [Term(name, weight, [Example(*example) for example in examples]) for name, weight, examples in batch]
            for batch in state["pending"]
        )
