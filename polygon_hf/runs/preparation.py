"""From cleaned text to a model and objectives that are ready to train."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import torch
from datasets import Dataset
from transformers import MarianMTModel

from polygon_hf.bootstrap.start import Start
from polygon_hf.bootstrap.tying import tie_translations
from polygon_hf.bootstrap.word_by_word import WordByWord
from polygon_hf.model import marian
from polygon_hf.model.loading import StoredModel
from polygon_hf.text.tokenizer import Codec
from polygon_hf.training.objectives.adversarial import Adversarial
from polygon_hf.training.objectives.back_translation import BackTranslation
from polygon_hf.training.objectives.base import Objective
from polygon_hf.training.objectives.denoising import Denoising
from polygon_hf.training.objectives.supervised import Supervised
from polygon_hf.training.objectives.trilingual import AnchoredTrilingual, Trilingual
from polygon_hf.training.objectives.warm_start import WarmStart
from polygon_hf.training.parts import TrainingParts
from polygon_hf.training.recipe import Recipe
from polygon_hf.training.sampler import Sampler
from polygon_hf.training.schedules import Schedule

WORD_LIST_WEIGHT = 0.03


def prepare(
    recipe: Recipe, start: Start, base: StoredModel | None, ready: tuple[MarianMTModel, Codec] | None = None
) -> TrainingParts:
    """`base` is the model of --init_from. `ready` is a model to use as it is: a checkpoint's, or the user's."""
    assert recipe.vocab_size
    codec = ready[1] if ready else start.codec(recipe.vocab_size, base.codec if base else None)
    token_counts = start.token_counts(codec)
    from_scratch = not (base or ready)
    with ThreadPoolExecutor(1) as pool:  # fastText has one thread, and runs beside the lexicon
        job = pool.submit(start.joint_embeddings, codec) if from_scratch and recipe.embedding_init == "joint" else None
        word_by_word = WordByWord(start.lexicon()) if recipe.lexicon_init or Schedule(recipe.warm_start) else None
        vectors = job.result() if job else None
    if from_scratch and recipe.embedding_init == "mapped":
        vectors = start.mapped_embeddings(codec)
    if ready:
        model = ready[0]
    else:
        model = _initial_model(recipe, codec, vectors, token_counts, base, word_by_word)
        model.config.longest_sentence = _longest_sentence(recipe, start, codec)
    torch.manual_seed(recipe.seed)  # an objective may have parameters of its own
    return TrainingParts(
        model,
        codec,
        default_objectives(recipe, start, model, word_by_word),
        Sampler(start.texts, recipe.language_temperature, recipe.placeholder_rate),
        token_counts,
        monolingual=bool(start.mono),
        inherited=frozenset(base.codec.languages if base else ()),
        word_by_word=word_by_word,
    )


def _initial_model(
    recipe: Recipe,
    codec: Codec,
    vectors: np.ndarray | None,
    token_counts: dict[str, np.ndarray],
    base: StoredModel | None,
    word_by_word: WordByWord | None,
) -> MarianMTModel:
    torch.manual_seed(recipe.seed)
    model = marian.build_model(recipe, codec)
    if vectors is not None:
        marian.set_embeddings(model, torch.from_numpy(vectors))
    marian.set_output_bias(model, np.sum(list(token_counts.values()), 0))
    if base:
        marian.inherit(model, codec, base.state, base.codec)
    if recipe.lexicon_init and word_by_word:
        movable = torch.tensor([not base or token not in base.codec.vocab for token in codec.tokens])
        for table in marian.embedding_tables(model):
            table.data[movable] = tie_translations(table.data, word_by_word.lexicon, codec)[movable]
    return model


def _longest_sentence(recipe: Recipe, start: Start, codec: Codec) -> int:
    lengths = [len(ids) for code in start.languages for ids in codec.encode(start.sample(code, 2000))]
    return int(np.clip(1.25 * np.quantile(lengths, 0.998), min(32, recipe.max_length), recipe.max_length))


def default_objectives(
    recipe: Recipe, start: Start, model: MarianMTModel, word_by_word: WordByWord | None
) -> list[Objective]:
    objectives: list[Objective] = []
    if start.mono:
        objectives += [BackTranslation(recipe), Denoising(recipe)]
        if word_by_word:
            objectives.append(WarmStart(recipe, word_by_word))
        if len(start.languages) > 2:
            objectives.append((Trilingual if recipe.trilingual_form == "paper" else AnchoredTrilingual)(recipe))
    if start.parallel:
        tables = [text.table for text in start.parallel]
        weight = Schedule(recipe.parallel_weight or 0)
        objectives.append(Supervised(recipe, "parallel", "Loss on parallel text", tables, weight))
    if start.word_lists:
        tables = [Dataset.from_list([{w.first: a, w.second: b} for a, b in w.entries]) for w in start.word_lists]
        objectives.append(Supervised(recipe, "word_list", "Loss on the word list", tables, Schedule(WORD_LIST_WEIGHT)))
    if Schedule(recipe.adversarial_weight):
        objectives.append(Adversarial(recipe, model.config.d_model, len(start.languages)))
    return objectives
