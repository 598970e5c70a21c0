"""How well a model does, judged without references."""

from collections.abc import Mapping
from dataclasses import dataclass
from statistics import fmean

import numpy as np

from polygon_hf.evaluation.metrics import Translate, bleu_metric
from polygon_hf.record import direction
from polygon_hf.text.tokenizer import Codec
from polygon_hf.text.words import split_words

COPIED = 0.8  # share of an output's words that stand in its source
PARTNERS = 3  # other languages that each language is checked with
SAMPLES = 12


@dataclass
class RoundTrip:
    bleu: float  # of sentences translated there and back. Not a measure of translation quality.
    copy_rate: float
    wrong_language_rate: float
    samples: list[list[str]]  # direction, source, translation

    @property
    def guarded(self) -> float:
        """A model that copies has a perfect round trip, and scores zero here."""
        return self.bleu * (1 - self.copy_rate) * (1 - self.wrong_language_rate)


class LanguageGuesser:
    """Naive Bayes over tokens."""

    def __init__(self, codec: Codec, counts: Mapping[str, np.ndarray]) -> None:
        self.codec, self.languages = codec, list(counts)
        table = np.stack(list(counts.values()), 1) + 0.1
        self.log_probs = np.log(table / table.sum(0))

    def __call__(self, sentences: list[str]) -> list[str]:
        return [self.languages[self.log_probs[ids[:-1]].sum(0).argmax()] for ids in self.codec.encode(sentences)]


def is_copy(source: str, output: str) -> bool:
    known = set(split_words(source.lower()))
    words = [word for word in split_words(output.lower()) if word[0].isalpha()]
    return bool(words) and sum(word in known for word in words) >= COPIED * len(words)


def round_trip(translate: Translate, held_out: Mapping[str, list[str]], guess: LanguageGuesser) -> RoundTrip:
    codes, scores, wrong, samples = list(held_out), [], [], []
    copies: list[bool] = []
    for i, code in enumerate(codes):
        partners = (codes[i + 1 :] + codes[:i])[:PARTNERS]
        originals, returned = [], []
        for turn, other in enumerate(partners):
            if sentences := held_out[code][turn :: len(partners)]:
                outputs = translate(sentences, code, other)
                originals += sentences
                returned += translate(outputs, other, code)
                copies += map(is_copy, sentences, outputs)
                wrong += [guessed != other for guessed in guess(outputs)]
                shown = max(1, SAMPLES // len(codes) // len(partners))
                samples += [[direction(code, other), *pair] for pair in zip(sentences[:shown], outputs, strict=False)]
        scores.append(bleu_metric(code, lowercase=True).corpus_score(returned, [originals]).score)
    return RoundTrip(fmean(scores), fmean(copies), fmean(wrong), samples)
