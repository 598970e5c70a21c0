"""From cleaned text to a model and objectives that are ready to train."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
import torch
from datasets import Dataset
from transformers import MarianMTModel

from polygon_hf.bootstrap.start import Start
from polygon_hf.bootstrap.tying import tie_translations
from polygon_hf.bootstrap.word_by_word import WordByWord
from polygon_hf.errors import PolygonError
from polygon_hf.model import marian
from polygon_hf.model.loading import StoredModel
from polygon_hf.text.tokenizer import Codec
from polygon_hf.training.arguments import PolygonTrainingArguments
from polygon_hf.training.objectives.adversarial import Adversarial
from polygon_hf.training.objectives.back_translation import BackTranslation
from polygon_hf.training.objectives.base import Objective
from polygon_hf.training.objectives.denoising import Denoising
from polygon_hf.training.objectives.supervised import Supervised
from polygon_hf.training.objectives.trilingual import AnchoredTrilingual, Trilingual
from polygon_hf.training.objectives.warm_start import WarmStart
from polygon_hf.training.sampler import Sampler
from polygon_hf.training.schedules import Schedule

WORD_LIST_WEIGHT = 0.03
SHAPE = {
    "d_model": "d_model",
    "encoder_layers": "encoder_layers",
    "decoder_layers": "decoder_layers",
    "ffn_dim": "encoder_ffn_dim",
}


def inherited_settings(args: PolygonTrainingArguments, base: StoredModel, languages: list[str]) -> dict[str, object]:
    """The settings that --init_from fixes."""
    if missing := [code for code in base.codec.languages if code not in languages]:
        raise PolygonError(f"--init_from: give text for {', '.join(missing)} too, or the model would forget it.")
    fixed = {ours: base.config[theirs] for ours, theirs in SHAPE.items()}
    for name, value in fixed.items():
        if getattr(args, name) not in (None, value):
            raise PolygonError(f"--{name} cannot change with --init_from: that model has {value}.")
    return fixed | {"freeze_encoder_embeddings": not base.config["share_encoder_decoder_embeddings"]}


@dataclass
class Prepared:
    args: PolygonTrainingArguments
    start: Start
    base: StoredModel | None

    def __post_init__(self) -> None:
        args, start, base = self.args, self.start, self.base
        assert args.vocab_size
        self.inherited = set(base.codec.languages if base else ())
        self.sampler = Sampler(start.texts, args.language_temperature, args.placeholder_rate)
        self.codec: Codec = start.codec(args.vocab_size, base.codec if base else None)
        self.token_counts = start.token_counts(self.codec)
        self.word_by_word: WordByWord | None = None
        self.model = self._model()

    def _model(self) -> MarianMTModel:
        args, start, codec = self.args, self.start, self.codec
        vectors = None
        with ThreadPoolExecutor(1) as pool:  # fastText has one thread, and runs beside the lexicon
            job = (
                pool.submit(start.joint_embeddings, codec) if args.embedding_init == "joint" and not self.base else None
            )
            if args.lexicon_init or Schedule(args.warm_start):
                self.word_by_word = WordByWord(start.lexicon())
            if job:
                vectors = job.result()
            elif args.embedding_init == "mapped" and not self.base:
                vectors = start.mapped_embeddings(codec)
        torch.manual_seed(args.seed)
        model = marian.build_model(args, codec)
        if vectors is not None:
            marian.set_embeddings(model, torch.from_numpy(vectors))
        marian.set_output_bias(model, np.sum(list(self.token_counts.values()), 0))
        if self.base:
            marian.inherit(model, codec, self.base.state, self.base.codec)
        if args.lexicon_init and self.word_by_word:
            movable = torch.tensor([not self.base or token not in self.base.codec.vocab for token in codec.tokens])
            for table in marian.embedding_tables(model):
                table.data[movable] = tie_translations(table.data, self.word_by_word.lexicon, codec)[movable]
        lengths = [len(ids) for code in start.languages for ids in codec.encode(start.sample(code, 2000))]
        model.config.longest_sentence = int(
            np.clip(1.25 * np.quantile(lengths, 0.998), min(32, args.max_length), args.max_length)
        )
        return model

    def objectives(self) -> list[Objective]:
        args, start = self.args, self.start
        objectives: list[Objective] = []
        if start.mono:
            objectives += [BackTranslation(args), Denoising(args)]
            if self.word_by_word:
                objectives.append(WarmStart(args, self.word_by_word))
            if len(start.languages) > 2:
                objectives.append((Trilingual if args.trilingual_form == "paper" else AnchoredTrilingual)(args))
        if start.parallel:
            tables = [text.table for text in start.parallel]
            objectives.append(Supervised(args, "parallel", tables, Schedule(args.parallel_weight or 0)))
        if start.word_lists:
            tables = [Dataset.from_list([{w.first: a, w.second: b} for a, b in w.entries]) for w in start.word_lists]
            objectives.append(Supervised(args, "word_list", tables, Schedule(WORD_LIST_WEIGHT)))
        if Schedule(args.adversarial_weight):
            objectives.append(Adversarial(args, self.model.config.d_model, len(start.languages)))
        return objectives
