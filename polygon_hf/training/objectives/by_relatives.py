"""Rows of the trilingual loss whose route goes through a close relative, and needs no model."""

from collections import Counter
from collections.abc import Mapping

import numpy as np

from polygon_hf.training.legs import Legs
from polygon_hf.training.objectives.base import Block, Example
from polygon_hf.training.sampler import Draw

# By passes over the text: of the rows into a bridge's relative, the most that have a target made by the lexicon.
# Those teach faster, but only the relative's real text can teach more than the lexicon knows.
MADE_TARGETS = {1.0: 0.9, 4.0: 0.5}
LENT_TARGETS = {1.0: 0.5, 4.0: 0.2}  # the same where no parallel text gives their sources


def _by_passes(shares: Mapping[float, float], block: Block) -> float:
    return float(np.interp(block.passes, list(shares), list(shares.values())))


def real_share(legs: Legs, language: str, pivot: str, block: Block) -> float:
    """Parallel text stands in for a language's own sentences as often as its size allows."""
    return min(1, legs.size(language, pivot) / len(block.sampler.texts[language]))


def _with_real_targets(legs: Legs, block: Block, share: float) -> list[Example]:
    """Over a bridge, y and x are a real pair, and the source z is x word by word."""
    shares = {(a, b): share * real_share(legs, a, c, block) for (a, b), c in legs.bridges.items()}
    draws = block.take(legs.bridges, shares)
    pairs = legs.real([draw.first_leg for draw in draws], block.random)
    zs = legs.by_lexicon([x for _, x in pairs], [draw.second_leg for draw in draws], block.random)
    return block.examples(zs, [draw._replace(text=y) for draw, (y, _) in zip(draws, pairs, strict=True)])


def _take_for_made_targets(legs: Legs, block: Block, share: float) -> tuple[list[Draw], list[Draw]]:
    """The draws that a bridge serves, and those for lent text, which makes up what a bridge lacks of its share."""
    made, lent = share * _by_passes(MADE_TARGETS, block), share * _by_passes(LENT_TARGETS, block)
    bridges = {(b, a): c for (a, b), c in legs.bridges.items()}
    bridged = {(b, a): made * real_share(legs, a, c, block) for (b, a), c in bridges.items()}
    taken = {direction: bridged.get(direction, 0.0) for direction in block.lenders}
    of_the_rest = {direction: max(0, lent - part) / (1 - part) for direction, part in taken.items()}
    return block.take(bridges, bridged), block.take(block.lenders, of_the_rest)


def _with_made_targets(legs: Legs, block: Block, share: float) -> list[Example]:
    """The other way, the target y is x word by word.

    Over a bridge, x and z are a real pair. Lent text is a relative's own sentence x, and z too is x word by word.
    """
    bridged, lent = _take_for_made_targets(legs, block, share)
    pairs = legs.real([draw.second_leg for draw in bridged], block.random)
    wanted = Counter(draw.pivot for draw in lent)
    own = {code: block.sampler.sentences(code, count, block.random) for code, count in wanted.items()}
    xs = [own[draw.pivot].pop() for draw in lent]
    pairs += zip(xs, legs.by_lexicon(xs, [draw.second_leg for draw in lent], block.random), strict=True)
    draws = bridged + lent
    ys = legs.by_lexicon([x for x, _ in pairs], [(draw.pivot, draw.language) for draw in draws], None)
    return block.examples([z for _, z in pairs], [draw._replace(text=y) for draw, y in zip(draws, ys, strict=True)])


def rows_by_relatives(legs: Legs, block: Block, share: float) -> list[Example]:
    """They take the place of some of the block's sentences."""
    return _with_real_targets(legs, block, share) + _with_made_targets(legs, block, share)
