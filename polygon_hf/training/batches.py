"""Turns objectives into batches: few large decoder calls, then steps of equal token count."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from itertools import accumulate
from random import Random
from typing import NamedTuple

import numpy as np
import torch

from polygon_hf.bootstrap.evidence.base import Pair
from polygon_hf.model.engine import Engine, Hypothesis
from polygon_hf.model.scoring import Row, score
from polygon_hf.model.search import Strategy
from polygon_hf.model.weights import Weights
from polygon_hf.training.objectives.base import Block, Example, Objective, Request
from polygon_hf.training.sampler import Draw

SCORED_TOGETHER = 96


class Term(NamedTuple):
    objective: str
    weight: float
    examples: Sequence[Example]


Batch = list[Term]


def plan_block(objectives: Sequence[Objective], block: Block, engine: Callable[[], Engine]) -> list[Term]:
    """Run every objective's plan, answering the requests of all of them together."""
    plans = {objective.name: objective.plan(block) for objective in objectives}
    requests = {name: next(plan) for name, plan in plans.items()}
    terms = []
    while requests:
        everything = [request for own in requests.values() for request in own]
        found = iter(_translate(everything, engine(), block) if everything else ())
        for name, own in list(requests.items()):
            try:
                requests[name] = plans[name].send([next(found) for _ in own])
            except StopIteration as finished:
                del requests[name]
                terms.append(Term(name, *finished.value))
    return [term for term in terms if term.weight and term.examples]


def _translate(requests: Sequence[Request], engine: Engine, block: Block) -> list[list[Hypothesis]]:
    """One call for each strategy. Equal searches are made once; samples are never shared."""
    keys = [(i if strategy.temperature else -1, *source) for i, (source, strategy) in enumerate(requests)]
    by_strategy: dict[Strategy, dict[tuple[int, ...], list[int]]] = defaultdict(dict)
    for key, (source, strategy) in zip(keys, requests, strict=True):
        by_strategy[strategy][key] = source
    found = {}
    for strategy, distinct in by_strategy.items():
        sources = list(distinct.values())
        results = engine.generate(sources, list(map(block.limit, sources)), strategy, independent=False)
        found[strategy] = dict(zip(distinct, results, strict=True))
    return [found[request.strategy][key] for key, request in zip(keys, requests, strict=True)]


@torch.inference_mode()
def score_rows(weights_for: Callable[[Sequence[Row]], Weights], rows: Sequence[Row]) -> list[float]:
    order = np.argsort([len(source) + len(target) for source, target in rows], kind="stable")
    parts = np.array_split(order, -(-len(rows) // SCORED_TOGETHER))
    batches = ([rows[i] for i in part] for part in parts)
    scores = torch.cat([score(weights_for(batch), batch).log_probs for batch in batches]).cpu().numpy()
    return scores[np.argsort(order)].tolist()


def reconstruction_losses(texts: Mapping[Pair, list[str]], block: Block, engine: Engine) -> dict[Pair, float]:
    """For each direction: -log P(sentence | its translation), for each token of its `texts`."""
    real = block.encode([Draw(text, a, b, None) for (a, b), own in texts.items() for text in own])
    found = _translate([Request(block.source(y, draw.other)) for draw, y in real], engine, block)
    rows = [(block.source(x[0].tokens, draw.language), y) for (draw, y), x in zip(real, found, strict=True)]
    nats, tokens = dict.fromkeys(texts, 0.0), dict.fromkeys(texts, 0)
    for (draw, y), log_prob in zip(real, block.score(rows) if rows else [], strict=True):
        nats[draw.language, draw.other] -= log_prob
        tokens[draw.language, draw.other] += len(y)
    return {pair: nats[pair] / max(tokens[pair], 1) for pair in texts}


def deal(terms: Sequence[Term], steps: int, alternate: bool, random: Random) -> list[Batch]:
    """Cut each term, sorted by length, into equal token counts. A step takes the same lengths from every term."""
    batches: list[Batch] = [[] for _ in range(steps)]
    order = random.sample(range(steps), steps)
    turns = min(len(terms), steps) if alternate else 1
    for turn, term in enumerate(terms):
        own = [step for step in order if step % turns == turn % turns]
        examples = sorted(term.examples, key=_tokens)
        ends = list(accumulate(map(_tokens, examples)))
        parts: dict[int, list[Example]] = defaultdict(list)
        for example, end in zip(examples, ends, strict=True):
            parts[own[(end - _tokens(example) // 2 - 1) * len(own) // ends[-1]]].append(example)
        for step, part in parts.items():
            batches[step].append(term._replace(examples=part))
    return [batch for batch in batches if batch]


def _tokens(example: Example) -> int:
    return sum(len(source) + len(target) for source, target in example.rows)
