"""The features that tokens share, their starting vectors, and training on a sample of the tokens."""

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from conftest import random_marian, stock_log_prob
from scipy import sparse

from polygon_hf.bootstrap.company import company_vectors
from polygon_hf.bootstrap.lexicon import Lexicon, Words
from polygon_hf.bootstrap.tying import Ties, tie_tokens
from polygon_hf.model.marian import view_weights
from polygon_hf.model.scoring import score
from polygon_hf.settings import ObjectiveOptions
from polygon_hf.text.tokenizer import Codec
from polygon_hf.training import embeddings, scorer
from polygon_hf.training.batches import Term
from polygon_hf.training.embeddings import TiedEmbeddings
from polygon_hf.training.objectives.adversarial import Adversarial
from polygon_hf.training.objectives.back_translation import BackTranslation
from polygon_hf.training.objectives.base import Example

TOKENS, TAG = 200, 198
ROWS = [([TAG, 5, 9, 0], [7, 3, 3, 0]), ([TAG, 8, 0], [11, 0])]


def tied(model):
    random = np.random.default_rng(0)
    features = (random.random((TOKENS, 40)) < 0.1) * random.normal(size=(TOKENS, 40))
    features[-1] = 0
    ties = Ties(sparse.csr_array(features.astype(np.float32)), random.integers(TAG, size=(1, TOKENS, 9)), np.zeros(0))
    return TiedEmbeddings(model, ties, [TAG], random.integers(1, 50, TOKENS))


def log_probs(model, table):
    shortlist = table.shortlist(ROWS, np.random.default_rng(0))
    table.track(shortlist)
    return score(view_weights(model, torch.float32, shortlist), ROWS).log_probs


def test_a_step_on_every_token_is_that_of_the_stock_model(monkeypatch):
    monkeypatch.setattr(embeddings, "SAMPLED", 10**6)
    model, stock = random_marian(TOKENS), random_marian(TOKENS)
    table = tied(model)
    log_probs(model, table).sum().neg().backward()
    table.step(0.01)
    table.fold()

    sum(stock_log_prob(stock, *row) for row in ROWS).neg().backward()
    features, start = torch.from_numpy(table.features.toarray()), stock.model.shared.weight
    gradient = features.T @ start.grad
    size = ((1 - embeddings.DECAY) * gradient.square().mean(1, keepdim=True)).sqrt() + embeddings.FLOOR
    torch.testing.assert_close(model.lm_head.weight, start - 0.01 * features @ (gradient / size), atol=1e-4, rtol=0)
    assert not model.lm_head.weight[-1].any()


@pytest.mark.parametrize("threads", [1, 2])
def test_a_batch_in_parts_has_the_loss_and_gradients_of_the_whole(monkeypatch, threads):
    monkeypatch.setattr(embeddings, "SAMPLED", 10**6)
    monkeypatch.setattr(scorer, "PART_TOKENS", 9)
    random, results = np.random.default_rng(0), []
    rows = [
        ([TAG - i % 2, *random.integers(1, 99, 1 + i % 4), 0], [*random.integers(1, 99, i % 5), 0]) for i in range(12)
    ]
    for widest in (0, 16):
        monkeypatch.setattr(scorer, "WIDEST_IN_PARTS", widest)
        model = random_marian(TOKENS)
        table, options = tied(model), ObjectiveOptions(label_smoothing_factor=0.1)
        objectives = [BackTranslation(options), Adversarial(options, 16, 2)]
        examples = [Example([row], [i % 2]) for i, row in enumerate(rows)]
        batch = [Term("back_translation", 1.0, examples[:7]), Term("adversarial", 0.5, examples[7:])]
        torch.set_num_threads(threads)
        try:
            loss, _ = scorer.Scorer(model, objectives, torch.float32, table)(scorer.BatchHandle(batch))
            loss.backward()
        finally:
            torch.set_num_threads(1)
        assert len(table._in_use) == (4 if widest else 1)
        results.append([loss, table._take_gradient()[1], *(p.grad for p in model.parameters() if p.requires_grad)])
    torch.testing.assert_close(*results, atol=1e-5, rtol=1e-3)


@torch.no_grad()
def test_the_sampled_denominator_has_no_bias(monkeypatch):
    monkeypatch.setattr(embeddings, "SAMPLED", 20)
    model = random_marian(TOKENS)
    table, hidden = tied(model), torch.randn(16)
    lists = [table.shortlist(ROWS, np.random.default_rng(seed)) for seed in range(2000)]
    assert max(len(one.tokens) for one in lists) < TOKENS / 2
    sampled = torch.stack([(one.table @ hidden + one.bias).exp().sum() for one in lists]).mean()
    exact = (model.lm_head(hidden) + model.final_logits_bias).exp().sum()
    assert float(sampled) == pytest.approx(float(exact), rel=0.02)


def test_a_token_is_nearest_to_its_translation_and_then_to_its_other_forms():
    words = {"en": ["\n", "dog", "cat", "dogs"], "fr": ["\n", "chat", "chien", "chiens"]}
    families = {"en": [0, 1, 2, 1], "fr": [0, 1, 2, 2]}
    codec = Codec.train(["dog cat dogs chat chien chiens"] * 2, words, 200)
    sides = {c: Words(words[c], np.full(4, 5), np.array(families[c]), sparse.csr_array((4, 4))) for c in words}
    crossed = sparse.csr_array(np.eye(4, dtype=np.float32)[[0, 2, 1, 3]])
    counts = {c: np.bincount(codec.encode([" ".join(words[c][1:])])[0], minlength=len(codec)) for c in words}
    ties = tie_tokens(Lexicon(sides, {("en", "fr"): crossed, ("fr", "en"): crossed}), codec, counts)
    features = F.normalize(torch.from_numpy(ties.features.toarray()))
    dog, *others = (codec.vocab[f" {word}"] for word in ("dog", "chien", "chiens", "chat"))
    translation, its_plural, unrelated = (features[others] @ features[dog]).tolist()
    assert translation > its_plural + 0.1 and its_plural > unrelated + 0.3
    assert ties.rivals[1, dog, 0] == others[0]


def test_words_that_keep_like_company_start_alike_in_either_language():
    """Each language has 10 cue words, which are known translations, and 10 words that follow one cue each."""
    random = np.random.default_rng(0)
    streams = [np.ravel([(first + i, first + 10 + i) for i in random.integers(10, size=500)]) for first in (0, 20)]
    features = np.eye(40, dtype=np.float32)
    features[20:30] = features[:10]
    vectors = F.normalize(torch.from_numpy(company_vectors(streams, sparse.csr_array(features), 0)))
    assert (vectors[10:20] @ vectors[30:].T).argmax(1).tolist() == list(range(10))
