"""Rows of the trilingual loss whose route goes through a close relative, and needs no model."""

from collections.abc import Mapping

import numpy as np

from polygon_hf.bootstrap.evidence.base import Pair
from polygon_hf.training.legs import Legs
from polygon_hf.training.objectives.base import Block, Example
from polygon_hf.training.sampler import Draw

# By passes over the text: of the rows into a bridge's relative, the most that have a target made by the lexicon.
# Those teach faster, but only the relative's real text can teach more than the lexicon knows.
MADE_TARGETS = {1.0: 0.9, 4.0: 0.5}
LENT_TARGETS = {1.0: 0.5, 4.0: 0.2}  # the same where no parallel text gives their sources


def _by_passes(shares: Mapping[float, float], block: Block) -> float:
    return float(np.interp(block.passes, list(shares), list(shares.values())))


def take(block: Block, pivots: Mapping[Pair, str], shares: Mapping[Pair, float]) -> list[Draw]:
    """Take each direction's share of the block's sentences, each with its pivot as the third language."""
    taken = []
    for draws in (block.warm, block.online):
        left = []
        for draw in draws:
            direction = draw.language, draw.other
            if shares.get(direction) and block.random.random() < shares[direction]:
                taken.append(draw._replace(third=pivots[direction]))
            else:
                left.append(draw)
        draws[:] = left
    return taken


def first_legs(draws: list[Draw]) -> list[Pair]:
    return [(draw.language, draw.third or "") for draw in draws]


def real_share(legs: Legs, language: str, pivot: str, block: Block) -> float:
    """Parallel text stands in for a language's own sentences as often as its size allows."""
    return min(1, legs.size(language, pivot) / len(block.sampler.texts[language]))


def _from_relatives(legs: Legs, block: Block, share: float) -> list[Example]:
    """Over a bridge, y and x are a real pair, and the source z is x word by word."""
    bridges = legs.bridges
    draws = take(block, bridges, {(a, b): share * real_share(legs, a, c, block) for (a, b), c in bridges.items()})
    pairs = legs.real(first_legs(draws), block.random)
    second_legs = [(bridges[draw.language, draw.other], draw.other) for draw in draws]
    zs = legs.by_lexicon([x for _, x in pairs], second_legs, block.random)
    return block.examples(zs, [draw._replace(text=y) for draw, (y, _) in zip(draws, pairs, strict=True)])


def _into_relatives(legs: Legs, block: Block, share: float) -> list[Example]:
    """The other way, z and x are a real pair, and the target y is x word by word."""
    bridges = {(b, a): c for (a, b), c in legs.bridges.items()}
    made = _by_passes(MADE_TARGETS, block)
    shares = {(b, a): made * share * real_share(legs, a, c, block) for (b, a), c in bridges.items()}
    draws = take(block, bridges, shares)
    pairs = legs.real([(draw.other, bridges[draw.language, draw.other]) for draw in draws], block.random)
    ys = legs.by_lexicon([x for _, x in pairs], [(c, b) for b, c in first_legs(draws)], None)
    return block.examples([z for z, _ in pairs], [draw._replace(text=y) for draw, y in zip(draws, ys, strict=True)])


def _lent(legs: Legs, block: Block, share: float) -> list[Example]:
    """x is a relative's own sentence, and both z and y are x word by word. These top up a bridge's rows."""
    made, lent = _by_passes(MADE_TARGETS, block), _by_passes(LENT_TARGETS, block)
    shares = {
        (b, a): share * max(0, lent - made * real_share(legs, a, c, block)) for (b, a), c in block.lenders.items()
    }
    draws = take(block, block.lenders, shares)
    xs = [block.sampler.sentence(draw.third or "", block.random) for draw in draws]
    zs = legs.by_lexicon(xs, [(draw.third or "", draw.other) for draw in draws], block.random)
    ys = legs.by_lexicon(xs, [(c, b) for b, c in first_legs(draws)], None)
    return block.examples(zs, [draw._replace(text=y) for draw, y in zip(draws, ys, strict=True)])


def rows_by_relatives(legs: Legs, block: Block, share: float) -> list[Example]:
    """They take the place of some of the block's sentences."""
    return _from_relatives(legs, block, share) + _into_relatives(legs, block, share) + _lent(legs, block, share)
