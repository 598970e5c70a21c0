"""How many of each direction's back-translations the lexicon makes."""

from itertools import permutations

from polygon_hf.bootstrap.evidence.base import Pair
from polygon_hf.training.parts import TrainingParts

# Of --warm_start. Between close relatives the lexicon respells a rare word where the model would learn to copy it.
# Where few words are rare, the model soon knows all that the lexicon does.
RELATIVES_POWER, ATTESTED_POWER = 0.25, 2.0


def warm_shares(asked: float, parts: TrainingParts) -> dict[Pair, float]:
    """`asked` is the value of --warm_start. Between two languages that the model knew already, the share is 0."""
    shares = dict.fromkeys(permutations(parts.sampler.languages, 2), asked)
    if parts.word_by_word:
        lexicon = parts.word_by_word.lexicon
        shares |= dict.fromkeys(permutations(lexicon.attested, 2), asked**ATTESTED_POWER)
        shares |= dict.fromkeys(lexicon.respelling, asked**RELATIVES_POWER)
    return shares | dict.fromkeys(permutations(parts.inherited, 2), 0.0)
