"""What a trainer is given."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from transformers import MarianMTModel

from polygon_hf.bootstrap.word_by_word import WordByWord
from polygon_hf.text.splitting import WordSplitter
from polygon_hf.text.tokenizer import Codec
from polygon_hf.training.edges import Edges
from polygon_hf.training.embeddings import TiedEmbeddings
from polygon_hf.training.objectives.base import Objective
from polygon_hf.training.sampler import Sampler


@dataclass(frozen=True)
class TrainingParts:
    model: MarianMTModel
    codec: Codec
    objectives: Sequence[Objective]
    sampler: Sampler
    token_counts: Mapping[str, np.ndarray]  # by language
    monolingual: bool  # whether there is text to back-translate
    inherited: frozenset[str]  # languages that the model knows already
    word_by_word: WordByWord | None
    splitters: Mapping[str, WordSplitter]  # by language
    embeddings: TiedEmbeddings | None = None  # if not, the optimiser trains the model's table as it is
    edges: Edges | None = None  # if routes may teach
