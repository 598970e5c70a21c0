"""From cleaned text to a model and objectives that are ready to train."""

import numpy as np
import torch
from transformers import MarianMTModel

from polygon_hf.bootstrap.materials import Materials
from polygon_hf.bootstrap.products import Products
from polygon_hf.bootstrap.routes import closest_relatives
from polygon_hf.bootstrap.tying import Ties
from polygon_hf.bootstrap.word_by_word import WordByWord
from polygon_hf.model import marian
from polygon_hf.model.loading import StoredModel
from polygon_hf.text.splitting import UNSPACED_RUN
from polygon_hf.text.tokenizer import Codec
from polygon_hf.training.edges import Edges
from polygon_hf.training.embeddings import TiedEmbeddings
from polygon_hf.training.legs import Legs
from polygon_hf.training.objectives.adversarial import Adversarial
from polygon_hf.training.objectives.back_translation import BackTranslation
from polygon_hf.training.objectives.base import Objective
from polygon_hf.training.objectives.denoising import Denoising
from polygon_hf.training.objectives.listed import Listed
from polygon_hf.training.objectives.routed import RoutedTrilingual
from polygon_hf.training.objectives.supervised import Supervised
from polygon_hf.training.objectives.trilingual import AnchoredTrilingual, Trilingual
from polygon_hf.training.objectives.warm_start import WarmStart
from polygon_hf.training.parts import TrainingParts
from polygon_hf.training.recipe import Recipe
from polygon_hf.training.sampler import Sampler
from polygon_hf.training.schedules import Schedule

KNOWN_COUNT, WHOLE_WORDS = 5, 0.9  # of the running words seen so often, this share must be one token each


def prepare(
    recipe: Recipe, products: Products, base: StoredModel | None, ready: tuple[MarianMTModel, Codec] | None = None
) -> TrainingParts:
    """`base` is the model of --init_from. `ready` is a model to use as it is: a checkpoint's, or the user's."""
    assert recipe.vocab_size
    materials = products.materials
    inherited = base.codec if base else None
    codec = ready[1] if ready else products.codec(recipe.vocab_size, recipe.ties_embeddings, inherited)
    token_counts = products.token_counts(codec)
    word_by_word = WordByWord(products.lexicon) if recipe.lexicon_init or Schedule(recipe.warm_start) else None
    counts = np.sum(list(token_counts.values()), 0)
    ties = products.ties(codec) if recipe.ties_embeddings or (recipe.lexicon_init and not ready) else None
    if ready:
        model = ready[0]
    else:
        model = _initial_model(recipe, products, codec, base, ties, counts)
        model.config.longest_sentence = _longest_sentence(recipe, materials, codec)
        model.config.copied = _copied(recipe, products, codec)
        model.config.relatives = list(map(list, products.lexicon.respelling)) if model.config.copied else None
    embeddings = None
    if ties and recipe.ties_embeddings and model.config.share_encoder_decoder_embeddings:
        embeddings = TiedEmbeddings(model.to(recipe.device), ties, codec.languages.values(), counts)
    legs = Legs([text.table for text in materials.parallel], word_by_word)
    known, edges = frozenset(inherited.languages if inherited else ()), None
    if _routes_teach(recipe, materials):
        edges = Edges(materials.languages, legs, products.verdicts if word_by_word else (), known)
    torch.manual_seed(recipe.seed)  # an objective may have parameters of its own
    return TrainingParts(
        model,
        codec,
        default_objectives(recipe, materials, model, legs),
        Sampler(materials.texts, recipe.language_temperature, recipe.placeholder_rate),
        token_counts,
        monolingual=bool(materials.mono),
        inherited=known,
        word_by_word=word_by_word,
        splitters=word_by_word.splitters if word_by_word else products.splitters(),
        embeddings=embeddings,
        edges=edges,
    )


def _routes_teach(recipe: Recipe, materials: Materials) -> bool:
    return recipe.trilingual_form == "routed" and len(materials.languages) > 2 and bool(materials.mono)


def _initial_model(
    recipe: Recipe, products: Products, codec: Codec, base: StoredModel | None, ties: Ties | None, counts: np.ndarray
) -> MarianMTModel:
    torch.manual_seed(recipe.seed)
    model = marian.build_model(recipe, len(codec), codec.languages)
    marian.set_output_bias(model, ties.bias if ties else np.log1p(counts))
    if base:
        marian.inherit(model, codec, base.state, base.codec)
    elif recipe.embedding_init != "random":
        learn = {
            "contexts": products.context_embeddings,
            "joint": products.joint_embeddings,
            "mapped": products.mapped_embeddings,
        }
        marian.set_embeddings(model, torch.from_numpy(learn[recipe.embedding_init](codec)))
    if ties:
        kept = np.array([base is not None and token in base.codec.vocab for token in codec.tokens])
        meaningful = kept if base else np.full(len(codec), recipe.embedding_init != "random")
        marian.mix_embeddings(model, ties.features, meaningful, kept)
    if ties and base:
        known = base.codec.languages
        words = {code: side.forms for code, side in products.lexicon.words.items()}
        for code, relative in closest_relatives(words, among=known).items():
            if code not in known:
                marian.start_from_relative(model, codec.tag(code), codec.tag(relative))
    return model


def _longest_sentence(recipe: Recipe, materials: Materials, codec: Codec) -> int:
    lengths = [len(ids) for code in materials.languages for ids in codec.encode(materials.sample(code, 2000))]
    return int(np.clip(1.25 * np.quantile(lengths, 0.998), min(32, recipe.max_length), recipe.max_length))


def _copied(recipe: Recipe, products: Products, codec: Codec) -> str | None:
    """Which unknown words a translator is to copy. It knows them by their many tokens, if known words have one."""
    if not (recipe.placeholder_rate and recipe.lexicon_init):
        return None
    for words in products.lexicon.words.values():
        spaced = [i for i, form in enumerate(words.forms) if form.isalpha() and not UNSPACED_RUN.match(form)]
        repeated = [i for i in spaced if words.counts[i] >= KNOWN_COUNT]
        whole = [len(ids) == 2 for ids in codec.encode([words.forms[i] for i in repeated])]
        if words.counts[repeated] @ whole < WHOLE_WORDS * words.counts[repeated].sum():
            return None
    return "names" if products.lexicon.respelling else "words"  # between relatives, the model respells words


def default_objectives(recipe: Recipe, materials: Materials, model: MarianMTModel, legs: Legs) -> list[Objective]:
    word_by_word = legs.word_by_word
    objectives: list[Objective] = []
    if materials.mono:
        objectives += [BackTranslation(recipe), Denoising(recipe)]
        if word_by_word:
            objectives.append(WarmStart(recipe, word_by_word))
        if _routes_teach(recipe, materials):
            objectives.insert(0, RoutedTrilingual(recipe, legs))
        elif len(materials.languages) > 2:
            objectives.append((Trilingual if recipe.trilingual_form == "paper" else AnchoredTrilingual)(recipe))
    if materials.parallel:
        weight = Schedule(recipe.parallel_weight or 0)
        objectives.append(Supervised(recipe, "parallel", "Loss on parallel text", legs.tables, weight))
    if materials.word_lists:
        objectives.append(Listed(recipe, materials.listed, word_by_word))
    if Schedule(recipe.adversarial_weight):
        objectives.append(Adversarial(recipe, model.config.d_model, len(materials.languages)))
    return objectives
