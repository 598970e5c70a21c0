"""The engine and the scorer against stock transformers."""

from collections import Counter
from random import Random

import numpy as np
import pytest
import torch
from conftest import random_marian, stock_log_prob, stock_log_probs
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map

from polygon_hf.errors import PolygonError
from polygon_hf.model import graphs, linear, scoring
from polygon_hf.model.engine import Engine
from polygon_hf.model.graphs import Graphs
from polygon_hf.model.marian import view_weights
from polygon_hf.model.network import Dropout
from polygon_hf.model.output import CLASSES, screened_top, top
from polygon_hf.model.packing import Packed
from polygon_hf.model.search import Strategy
from polygon_hf.model.threads import side_by_side


def sentences(count, seed=0, vocabulary=30):
    random = Random(seed)
    return [[random.randrange(1, vocabulary - 1) for _ in range(random.randint(1, 14))] + [0] for _ in range(count)]


@torch.no_grad()
def engine_of(model, capture=None, **options):
    """With `capture`, the engine works as on a GPU, where weights are not packed."""
    with torch.backends.mkldnn.flags(enabled=not capture, allow_tf32=None):
        engine = Engine(view_weights(model, torch.float32), **options)
    engine.graphs = capture and Graphs(capture)
    return engine


class Recording(TorchDispatchMode):
    """Stands in for a CUDA graph: replays the same operations on the same memory, with no Python in between."""

    def __init__(self):
        super().__init__()
        self.calls, self.before = [], []

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        assert not any(name in str(operation) for name in ("local_scalar", "item", "nonzero")), "waits for the device"
        if operation._schema.is_mutable:
            self.before += [(x, x.clone()) for x in tree_leaves((args[0], (kwargs or {}).get("out"))) if x is not None]
        result = operation(*args, **(kwargs or {}))
        self.calls.append((operation, args, kwargs or {}, result))
        return result

    def replay(self):
        fresh = {}
        for operation, args, kwargs, result in self.calls:
            args, kwargs = tree_map(lambda x: fresh.get(id(x), x), (args, kwargs))
            fresh.update(zip(map(id, tree_leaves(result)), tree_leaves(operation(*args, **kwargs)), strict=True))


def capture(step):
    with Recording() as recording:
        step()
    for tensor, old in reversed(recording.before):  # capturing runs nothing
        if 0 not in tensor.stride():
            tensor.copy_(old)
    return recording.replay


def failing_capture(step):
    raise RuntimeError("no graphs here")


@pytest.mark.parametrize("beams, penalty", [(1, 1.0), (2, 0.6), (4, 1.0)])
@pytest.mark.parametrize("path", [None, capture, failing_capture])
def test_search_equals_stock_generate(beams, penalty, path):
    model, sources = random_marian(seed=beams), sentences(24)
    limits = [4 + 3 * (i % 9) for i in range(len(sources))]
    engine = engine_of(model, path)
    found = engine.generate(sources, limits, Strategy(beams, length_penalty=penalty))
    assert len({len(hypotheses[0].tokens) for hypotheses in found}) > 3
    for source, limit, hypotheses in zip(sources, limits, found, strict=True):
        options = {"num_return_sequences": beams, "length_penalty": penalty, "output_scores": True} if beams > 1 else {}
        stock = model.generate(
            torch.tensor([source]),
            num_beams=beams,
            max_length=limit + 1,
            begin_suppress_tokens=[0],
            return_dict_in_generate=True,
            **options,
        )
        assert [h.tokens for h in hypotheses] == [row[1 : row.index(0) + 1] for row in stock.sequences.tolist()]
        if beams > 1:
            assert [h.score for h in hypotheses] == pytest.approx(stock.sequences_scores.tolist(), abs=1e-4)


@pytest.mark.parametrize("temperature", [0.0, 0.7, 1.0])
@pytest.mark.parametrize("path", [None, capture])
@torch.no_grad()
def test_log_probabilities_are_those_of_the_masked_tempered_distribution(temperature, path):
    model = random_marian()
    allowed = {1: torch.arange(30) % 2 == 0, 2: torch.arange(30) % 3 == 0}
    sources = [[1 + i % 2, *source] for i, source in enumerate(sentences(20))]
    engine = engine_of(model, path, allowed=lambda _, tag: allowed[tag].numpy())
    found = engine.generate(sources, [12] * 20, Strategy(3 if temperature else 1, temperature), independent=False)
    for source, hypotheses in zip(sources, found, strict=True):
        for tokens, score in hypotheses:
            log_probs = stock_log_probs(model, source, tokens).masked_fill(~allowed[source[0]], -torch.inf)
            picked = (log_probs / (temperature or 1)).log_softmax(-1)[range(len(tokens)), tokens]
            assert score == pytest.approx(float(picked[:11].sum()), abs=1e-3)  # a forced </s> is free


@pytest.mark.parametrize("beams", [1, 3])
@torch.no_grad()
def test_graphs_serve_later_batches_and_newer_weights(monkeypatch, beams):
    def allowed(*_):
        return np.arange(30) % (2 + seed % 2) == 0

    captures = []
    engine = engine_of(random_marian(), lambda step: captures.append(step) or capture(step), allowed=allowed)
    for seed, count in enumerate((17, 20, 23, 18)):
        model, sources = random_marian(seed=seed), [[1, *source] for source in sentences(count, seed)]
        engine.update(engine_of(model, capture).weights)
        job = (sources, [9 + seed] * count, Strategy(beams), False)
        found, expected = (e.generate(*job) for e in (engine, engine_of(model, allowed=allowed)))
        assert [h[0].tokens for h in found] == [h[0].tokens for h in expected]
    assert len(captures) == 1
    monkeypatch.setattr(graphs, "KEPT_BYTES", 0)
    for count in (3, 18):
        engine.generate(sources[:count], [9] * count, Strategy(beams), False)
    assert len(captures) == 3


@pytest.mark.parametrize("strategy", [Strategy(), Strategy(4), Strategy(2, 0.7)])
def test_no_step_mixes_devices_or_waits_for_one(strategy):
    """Fake tensors hold no values, and refuse an operation on tensors of two devices."""
    model, sources = random_marian(3000).to("meta"), sentences(5)
    with FakeTensorMode(allow_non_fake_inputs=True):
        rows = list(zip(sources, sources, strict=True))
        scores = scoring.score(view_weights(model, torch.bfloat16), rows, Dropout(0.1, Random(0)))
        scores.log_probs.sum().backward()
        with torch.no_grad():
            weights = view_weights(model, torch.bfloat16, approximate=strategy.beams == 1)
            engine = Engine(weights, lambda *_: np.ones(3000, bool))
            engine.graphs = Graphs(capture)
            search = engine.start(sources, [9] * 5, strategy)
            for first in (True, False):
                search.step(first)
    assert {tensor.device.type for tensor in [*search.state(), model.model.shared.weight.grad]} == {"meta"}


def test_training_on_another_device_meets_few_shapes():
    shapes = set()
    for seed in range(40):
        packed = Packed(sentences(50 + seed % 12, seed), 2, torch.device("meta"), 4, 8)
        shapes.add(tuple(x.shape for x in (packed.tokens, packed.key_mask(), *packed._move(3))))
    assert len(shapes) <= 3


def test_threads_share_out_the_batches_and_change_no_result():
    engine, sources = engine_of(random_marian(), batch_size=4), sentences(30)
    alone = engine.generate(sources, [9] * 30, Strategy(2))
    torch.set_num_threads(2)
    try:
        assert engine.generate(sources, [9] * 30, Strategy(2)) == alone
        assert list(side_by_side(lambda _: torch.get_num_threads(), range(4))) == [1] * 4
        assert torch.get_num_threads() == 2
    finally:
        torch.set_num_threads(1)


@pytest.mark.skipif(not linear.has_int8(torch.device("cpu")), reason="needs an x86 CPU")
@torch.no_grad()
def test_int8_is_near_to_float32_for_rows_of_any_size():
    torch.manual_seed(0)
    weight, bias = torch.randn(96, 64) * torch.logspace(-3, 1, 96)[:, None], torch.zeros(96)
    x = torch.randn(40, 64) * torch.logspace(-2, 2, 40)[:, None]
    error = (linear.int8(weight, bias)(x) - x @ weight.T) / x.norm(dim=1, keepdim=True) / weight.norm(dim=1)
    assert error.abs().max() < 0.01
    extreme = torch.ones(2, 64)  # where a processor without VNNI could overflow
    torch.testing.assert_close(linear.int8(extreme, torch.ones(2))(extreme), torch.full((2, 2), 65.0))

    model, sources = random_marian(2500, 256, init_std=0.05), sentences(12, vocabulary=2500)
    engine = Engine(view_weights(model, torch.float32, int8=True))
    found = engine.generate(sources, [4] * 12, Strategy())
    assert found[:3] == engine.generate(sources[:3], [4] * 3, Strategy())
    for source, ((tokens, _),) in zip(sources, found, strict=True):
        log_probs = stock_log_probs(model, source, tokens)[1:3]
        assert (log_probs.amax(1) - log_probs[range(len(log_probs)), tokens[1:3]] < 0.15).all()


def test_samples_come_as_often_as_their_probability():
    torch.manual_seed(0)
    found = engine_of(random_marian(6)).generate([[1, 2, 0]] * 400, [3] * 400, Strategy(50, 0.8))
    counts = Counter((tuple(h.tokens), round(h.score, 2)) for hypotheses in found for h in hypotheses)
    for (_, score), count in counts.most_common(5):
        assert count / 20_000 == pytest.approx(torch.e**score, abs=0.015)


@pytest.mark.parametrize("shared_embeddings", [True, False])
def test_scores_and_gradients_equal_the_stock_forward_pass(monkeypatch, shared_embeddings):
    monkeypatch.setitem(scoring.CHUNK, "cpu", 1)  # some chunks are kept and some computed again
    model = random_marian(share_encoder_decoder_embeddings=shared_embeddings)
    rows, weights = list(zip(sentences(27, 1), sentences(27, 2), strict=True)), torch.randn(27)
    scores = scoring.score(view_weights(model, torch.float32), rows)
    stock = torch.stack([stock_log_prob(model, *row) for row in rows])
    uniform = torch.stack([stock_log_probs(model, *row)[:, :-1].mean(1).sum() for row in rows])
    torch.testing.assert_close(scores.log_probs, stock, atol=1e-3, rtol=1e-4)
    torch.testing.assert_close(scores.uniform, uniform, atol=1e-3, rtol=1e-4)
    trained = [p for name, p in model.named_parameters() if "positions" not in name]
    ours = torch.autograd.grad((scores.log_probs + 0.3 * scores.uniform) @ weights, trained)
    for got, expected in zip(ours, torch.autograd.grad((stock + 0.3 * uniform) @ weights, trained), strict=True):
        torch.testing.assert_close(got, expected, atol=2e-3, rtol=1e-3)
        if len(got) == 30:
            assert not got[-1].any()  # <pad>


def test_out_of_memory_splits_the_batch(monkeypatch):
    engine, sources = engine_of(random_marian()), sentences(20)
    expected, run, room = engine.generate(sources, [9] * 20, Strategy(2)), engine._run, 3

    def limited(batch, *rest):
        if len(batch) > room:
            raise torch.OutOfMemoryError
        return run(batch, *rest)

    monkeypatch.setattr(engine, "_run", limited)
    assert [h[0].tokens for h in engine.generate(sources, [9] * 20, Strategy(2))] == [h[0].tokens for h in expected]
    room = 0
    with pytest.raises(PolygonError, match="Out of memory"):
        engine.generate(sources, [9] * 20, Strategy(2))


@pytest.mark.parametrize("k", [1, 4])
def test_blockwise_top_k_is_exact(k):
    torch.manual_seed(k)
    probabilities, totals = torch.randn(70 * k, 2048).softmax(1), torch.randn(70, k)
    values, places = (probabilities.log().view(70, k, -1) + totals[:, :, None]).view(70, -1).topk(k)
    torch.testing.assert_close(top(probabilities, totals, k), (values, places // 2048, places % 2048))


@pytest.mark.parametrize("k", [1, 4])
def test_screening_finds_the_best_tokens_and_nearly_their_probabilities(k):
    torch.manual_seed(k)
    logits, totals = 5 * torch.randn(70 * k, 32 * CLASSES), 3 * torch.randn(70, k)
    exact = logits.log_softmax(1).view(70, k, -1) + totals[:, :, None]
    scores, beams, columns, ending = screened_top(logits, totals, k)
    assert (scores - exact[torch.arange(70)[:, None], beams, columns]).abs().mean() < 0.05
    assert (ending - exact[:, :, 0]).abs().mean() < 0.05
    best = exact[:, :, 1:].flatten(1).topk(k).indices
    assert ((beams * (exact.shape[2] - 1) + columns - 1) == best).float().mean() > 0.95


def test_dropout_masks_differ_and_keep_the_mean():
    dropout = Dropout(0.2, Random(0))
    first, second = (dropout(torch.ones(400, 256)) for _ in range(2))
    assert float((first == 0).float().mean()) == pytest.approx(0.2, abs=0.01)
    assert float((first * second).mean()) == pytest.approx(1, abs=0.02)
