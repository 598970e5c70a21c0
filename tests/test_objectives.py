"""Each loss against a brute-force or stock computation."""

import itertools
import math
from functools import partial
from random import Random
from types import SimpleNamespace

import pytest
import torch
import torch.nn.functional as F
from conftest import random_marian, stock_log_prob
from datasets import Dataset

from polygon_hf.model.engine import Engine
from polygon_hf.model.marian import view_weights
from polygon_hf.model.search import Strategy
from polygon_hf.settings import ObjectiveOptions
from polygon_hf.training.batches import Term, deal, plan_block, score_rows
from polygon_hf.training.legs import Legs
from polygon_hf.training.objectives.adversarial import Adversarial
from polygon_hf.training.objectives.back_translation import BackTranslation
from polygon_hf.training.objectives.base import Block, Example
from polygon_hf.training.objectives.routed import RoutedTrilingual
from polygon_hf.training.objectives.trilingual import AnchoredTrilingual, Trilingual, log_pivot
from polygon_hf.training.optimizer import orthogonalise
from polygon_hf.training.sampler import Draw
from polygon_hf.training.schedules import Schedule
from polygon_hf.training.scorer import BatchHandle, Scorer

# A vocabulary of </s>, two words, three language tokens and <pad>. A sentence has at most LONGEST words.
X, Y, Z = 3, 4, 5
LONGEST = 3
EVERY_X = [[*words, 0] for n in range(LONGEST + 1) for words in itertools.product((1, 2), repeat=n)]
z, y = [1, 2, 2, 0], [2, 1, 0]


@pytest.fixture
def model():
    return random_marian(7, seed=3, init_std=0.15)


@torch.no_grad()
def engine_of(model):
    return Engine(view_weights(model, torch.float32), lambda *_: torch.arange(7).numpy() < 3)


def scorer_of(model):
    return partial(score_rows, lambda _: engine_of(model).weights)


def exact_log_pivot(model):
    return torch.stack(
        [stock_log_prob(model, [X, *z], x) + stock_log_prob(model, [Y, *x], y) for x in EVERY_X]
    ).logsumexp(0)


def loss_of(model, objective, examples):
    return Scorer(model, [objective], torch.float32)(BatchHandle([Term(objective.name, 1.0, examples)]))[0]


def gradient(loss, model):
    return torch.cat(
        [g.flatten() for g in torch.autograd.grad(loss, [p for p in model.parameters() if p.requires_grad])]
    )


def samples(model, count, temperature):
    found = engine_of(model).generate([[X, *y]] * -(-count // 4), [LONGEST + 1] * count, Strategy(4, temperature))
    return [hypothesis for hypotheses in found for hypothesis in hypotheses][:count]


@pytest.mark.parametrize("k, temperature", [(1, 1.0), (2, 1.0), (2, 1.5)])
@torch.no_grad()
def test_the_expectation_of_eq_7_is_the_exact_sum(model, k, temperature):
    torch.manual_seed(0)
    proposal = {tuple(tokens): score for tokens, score in samples(model, 8000, temperature)}
    assert sum(map(math.exp, proposal.values())) == pytest.approx(1, abs=1e-5)
    first = torch.tensor(scorer_of(model)([([X, *z], x) for x in EVERY_X]))
    second = torch.tensor(scorer_of(model)([([Y, *x], y) for x in EVERY_X]))
    q = torch.tensor([proposal[tuple(x)] for x in EVERY_X])
    draws = torch.tensor(list(itertools.product(range(len(EVERY_X)), repeat=k)))
    expectation = (q[draws].sum(1) + log_pivot(first[draws], second[draws], q[draws])).logsumexp(0)
    assert float(expectation) == pytest.approx(float(exact_log_pivot(model)), abs=1e-4)


def test_the_loss_and_its_gradient_approach_the_exact_ones_as_k_grows(model):
    torch.manual_seed(0)
    exact = 2 * (stock_log_prob(model, [Y, *z], y) - exact_log_pivot(model)) ** 2  # as if both halves were this one
    exact_gradient, errors = gradient(exact, model), []
    for k in (2, 32, 1024):
        trials = []
        for _ in range(4):
            xs = samples(model, k, 1.0)
            rows = [([Y, *z], y), *(([X, *z], x) for x, _ in xs), *(([Y, *x], y) for x, _ in xs)]
            loss = loss_of(model, Trilingual(ObjectiveOptions()), [Example(rows, [score for _, score in xs])])
            trials.append(
                [abs(loss / exact - 1).item(), (gradient(loss, model) - exact_gradient).norm() / exact_gradient.norm()]
            )
        errors.append(torch.tensor(trials).mean(0))
    assert (errors[0] > errors[1]).all() and (errors[1] > errors[2]).all()
    assert (errors[2] < 0.08).all()


def block_of(model, count=6):
    """Every sentence is `z`, in language zz."""
    codec = SimpleNamespace(languages={"xx": X, "yy": Y, "zz": Z}, encode=lambda texts: [z] * len(texts))
    sampler = SimpleNamespace(draw=lambda n, _: [Draw("", "zz", "xx", "yy")] * n, languages=list(codec.languages))
    block = Block(count, 1.0, Random(0), sampler, codec, 8, scorer_of(model))
    block.online = block.draw(1)
    return block


def planned(model, objective):
    (term,) = plan_block([objective], block_of(model), lambda: engine_of(model))
    return term


def test_the_papers_loss_plans_both_halves(model):
    options = ObjectiveOptions(trilingual_weight="0.3", trilingual_share=1.0, num_samples=3)
    term = planned(model, Trilingual(options))
    assert (term.weight, len(term.examples)) == (0.3, 6)
    for example, (pivot, target) in zip(term.examples, itertools.cycle([(X, Y), (Y, X)]), strict=False):
        (source, sampled), first, second = example.rows[0], example.rows[1:4], example.rows[4:]
        assert source == [target, *z]
        assert [row[0] for row in first] == [[pivot, *z]] * 3
        assert second == [([target, *x], sampled) for _, x in first]


def test_the_anchored_gradient_is_that_of_the_exact_sum_through_its_second_leg(model):
    torch.manual_seed(0)
    options = ObjectiveOptions(
        trilingual_weight="1", trilingual_share=1.0, num_samples=32, sampling_temperature=1.0, label_smoothing_factor=0
    )
    objective, block = AnchoredTrilingual(options), block_of(model, 400)
    block.max_length = LONGEST + 2
    (term,) = plan_block([objective], block, lambda: engine_of(model))
    ((there,),) = engine_of(model).generate([[X, *z]], [LONGEST + 1], Strategy())
    legs = [stock_log_prob(model, [Y, *there.tokens], x).detach() + stock_log_prob(model, [Z, *x], z) for x in EVERY_X]
    exact = torch.stack(legs).logsumexp(0)
    assert all(example.rows[0][1] == z for example in term.examples)
    gap = stock_log_prob(model, [Z, *there.tokens], z) - exact
    assert term.examples[0].constants[0] == pytest.approx(gap.item(), abs=0.15)
    ours, expected = gradient(loss_of(model, objective, term.examples), model), gradient(-exact / len(z), model)
    assert (ours - expected).norm() < 0.05 * expected.norm()


def greedy(model, source):
    options = {"max_length": LONGEST + 2, "suppress_tokens": [X, Y, Z], "begin_suppress_tokens": [0]}
    return model.generate(torch.tensor([source]), **options)[0, 1:].tolist()


def routed_term(model, count, parallel=(), **options):
    """Language yy is the route between zz and xx."""
    block = block_of(model, count)
    block.max_length, block.teachers = LONGEST + 2, {("zz", "xx"): "yy"}
    objective = RoutedTrilingual(ObjectiveOptions(**options), Legs(parallel))
    block.codec.encode = lambda texts: [y if text == "y" else z for text in texts]
    block.sampler.texts = {"zz": [""]}
    (term,) = plan_block([objective, BackTranslation(objective.options)], block, lambda: engine_of(model))
    return objective, term


def test_the_routed_gradient_is_that_of_the_exact_sum_over_the_route():
    torch.manual_seed(0)
    model = random_marian(7, seed=4, init_std=0.4)
    objective, term = routed_term(model, 200, num_samples=32, sampling_temperature=1.5)
    sources = [greedy(model, [X, *x]) for x in EVERY_X]
    legs = [
        stock_log_prob(model, [Y, *source], x) + stock_log_prob(model, [Z, *x], z)
        for source, x in zip(sources, EVERY_X, strict=True)
    ]
    direct = torch.stack([stock_log_prob(model, [Z, *source], z) for source in sources])
    exact = -torch.stack(legs).detach().softmax(0) @ direct / len(z)
    ours, expected = gradient(loss_of(model, objective, term.examples), model), gradient(exact, model)
    assert len({tuple(example.rows[0][0]) for example in term.examples}) > 1
    assert (ours - expected).norm() < 0.08 * expected.norm()


def test_one_sample_is_the_likeliest_route_and_parallel_text_is_a_real_leg():
    model = random_marian(7, seed=4, init_std=0.4)
    _, term = routed_term(model, 4)
    assert (term.weight, term.examples[0].rows) == (1, [([Z, *greedy(model, [X, *greedy(model, [Y, *z])])], z)])
    _, term = routed_term(model, 4, [Dataset.from_dict({"zz": ["y"], "yy": ["z"]})])
    assert term.examples[0].rows == [([Z, *greedy(model, [X, *z])], y)]


def test_back_translation_is_smoothed_cross_entropy_on_the_greedy_translation(model):
    objective = BackTranslation(ObjectiveOptions(label_smoothing_factor=0.2))
    term = planned(model, objective)
    options = {"max_length": 8, "suppress_tokens": [X, Y, Z], "begin_suppress_tokens": [0]}
    x = model.generate(torch.tensor([[X, *z]]), **options)[0, 1:].tolist()
    assert term.examples[0].rows == [([Z, *x], z)]
    logits = model(input_ids=torch.tensor([[Z, *x]]), labels=torch.tensor([z])).logits[0, :, :-1]
    torch.testing.assert_close(
        loss_of(model, objective, term.examples), F.cross_entropy(logits, torch.tensor(z), label_smoothing=0.2)
    )


def test_the_discriminator_and_the_encoder_get_opposite_targets(model):
    objective = Adversarial(ObjectiveOptions(), 16, 2)
    sources = [[X, 1, 2, 0], [Y, 2, 0]]
    loss = loss_of(model, objective, [Example([(source, [0])], [i]) for i, source in enumerate(sources)])
    states = torch.cat([model.get_encoder()(torch.tensor([source])).last_hidden_state[0, 1:] for source in sources])
    logits, languages = objective.discriminator(states), torch.tensor([0, 0, 0, 1, 1])
    for module, expected in (
        (objective, F.cross_entropy(logits, languages, label_smoothing=0.1)),
        (model.get_encoder().layers, F.cross_entropy(logits, 1 - languages)),
    ):
        parameters = list(module.parameters())
        got, wanted = (torch.autograd.grad(value, parameters, retain_graph=True) for value in (loss, expected))
        torch.testing.assert_close(got, wanted, atol=1e-5, rtol=1e-3)


@pytest.mark.parametrize("alternate", [False, True])
def test_dealing_loses_no_example_and_balances_tokens(alternate):
    random = Random(0)
    terms = [Term(name, 1.0, [Example([([i], [0] * random.randint(1, 30))]) for i in range(400)]) for name in "ab"]
    batches = deal(terms, 8, alternate, random)
    for term in terms:
        parts = [t.examples for batch in batches for t in batch if t.objective == term.objective]
        assert sorted(example for part in parts for example in part) == term.examples
        tokens = [sum(1 + len(example.rows[0][1]) for example in part) for part in parts]
        assert max(tokens) - min(tokens) <= 62
    assert ["".join(sorted(t.objective for t in batch)) for batch in batches] == (
        ["a", "b"] * 4 if alternate else ["ab"] * 8
    )


def test_schedules():
    assert [Schedule("0.2:1,0.6:0")(p) for p in (0, 0.3, 1)] == pytest.approx([1, 0.75, 0])
    for bad in ("x", "0,5", "0.5:1,0.2:0", "-1", "nan", "2:1", "0:1:2"):
        with pytest.raises(ValueError, match="give a number"):
            Schedule(bad)


def test_orthogonalising_agrees_with_the_singular_value_decomposition():
    x = torch.randn(3, 16, 48, generator=torch.Generator().manual_seed(0))
    u, _, vh = torch.linalg.svd(x, full_matrices=False)
    turned = u.mT @ orthogonalise(x) @ vh.mT
    torch.testing.assert_close(turned, torch.eye(16).expand(3, -1, -1), atol=0.35, rtol=0)
