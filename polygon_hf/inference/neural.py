"""The `SentenceModel` of a Marian checkpoint."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch

from polygon_hf.inference.sentence_model import Sentence, Translation, word_spans
from polygon_hf.model.alignment import align
from polygon_hf.model.engine import Hypothesis
from polygon_hf.model.scoring import score
from polygon_hf.model.search import Strategy
from polygon_hf.model.weights import Weights
from polygon_hf.settings import SearchOptions
from polygon_hf.text.noise import Span
from polygon_hf.text.tokenizer import EOS_ID, Codec
from polygon_hf.text.words import PLACEHOLDERS

Generate = Callable[[Sequence[list[int]], Sequence[int], Strategy], list[list[Hypothesis]]]


@dataclass
class NeuralModel:
    codec: Codec
    weights: Weights
    generate: Generate

    def translate(
        self, sentences: Sequence[Sentence], source: str | None, target: str, n: int, search: SearchOptions
    ) -> list[list[Translation]]:
        beams = n if search.temperature else max(n, search.num_beams)
        tag, room = self.codec.tag(target), self.weights.max_length - 1
        limits = [min(room, search.max_new_tokens or 3 * len(sentence.ids) + 10) for sentence in sentences]
        best_only = n == 1 and self.weights.approximate
        strategy = Strategy(beams, search.temperature, search.length_penalty, best_only)
        found = self.generate([[tag, *sentence.ids] for sentence in sentences], limits, strategy)
        normalised = beams > 1 and not search.temperature
        if normalised:
            placeholders = {self.codec.vocab[" " + mark] for mark in PLACEHOLDERS}
            found = [_copying(placeholders.intersection(s.ids), beam) for s, beam in zip(sentences, found, strict=True)]
        texts = iter(self.codec.decode([h.tokens for hypotheses in found for h in hypotheses[:n]]))
        return [
            [Translation(next(texts), h.score / (1 if normalised else len(h.tokens))) for h in hypotheses[:n]]
            for hypotheses in found
        ]

    def align(self, pairs: Sequence[tuple[str, str]], target: str) -> list[np.ndarray]:
        texts, room = [text for pair in pairs for text in pair], self.weights.max_length - 2
        encodings = self.codec.backend.encode_batch(texts, add_special_tokens=False)
        ids = [encoding.ids[:room] for encoding in encodings]
        words = [_membership(text, encoding.offsets[:room]) for text, encoding in zip(texts, encodings, strict=True)]
        tag = self.codec.tag(target)
        rows = [([tag, *ours, EOS_ID], theirs) for ours, theirs in zip(ids[::2], ids[1::2], strict=True)]
        return [
            theirs @ tokens[:, 1:-1] @ ours.T / theirs.sum(1, keepdims=True).clip(min=1e-6)
            for tokens, ours, theirs in zip(align(self.weights, rows), words[::2], words[1::2], strict=True)
        ]

    @torch.inference_mode()
    def identify(self, sentence: Sentence) -> dict[str, float]:
        """Asked for a sentence's own language, the model repeats it. Asked for another, it would not."""
        rows = [([tag, *sentence.ids], sentence.ids) for tag in self.codec.languages.values()]
        return dict(zip(self.codec.languages, score(self.weights, rows).log_probs.softmax(0).tolist(), strict=True))


def _copying(placeholders: set[int], beam: list[Hypothesis]) -> list[Hypothesis]:
    """The hypotheses that lose none of the placeholders, if there are any such."""
    return [h for h in beam if placeholders.issubset(h.tokens)] or beam if placeholders else beam


def _membership(text: str, tokens: Sequence[Span]) -> np.ndarray:
    """[words, tokens]: each token's share in each word. In scripts without spaces, one token covers several."""
    words, spans = (np.array(found, int).reshape(-1, 2) for found in (word_spans(text), tokens))
    overlap = (words[:, :1] < spans[:, 1]) & (spans[:, 0] < words[:, 1:])
    return (overlap / overlap.sum(0).clip(min=1)).astype(np.float32)
