"""Strong edges teach weak ones: in the lexicon, in the choice of routes, and over a run."""

from collections import Counter
from itertools import permutations
from random import Random
from types import SimpleNamespace

import numpy as np
import pytest
from datasets import Dataset
from running import pause, same_weights, trainer_of
from scipy import sparse

from polygon_hf.bootstrap import routes
from polygon_hf.bootstrap.lexicon import Match
from polygon_hf.bootstrap.routes import Routes, closest_relatives, pairs_to_match
from polygon_hf.bootstrap.verdict import Verdict
from polygon_hf.model.engine import Hypothesis
from polygon_hf.record import Record, edge_key
from polygon_hf.settings import ObjectiveOptions
from polygon_hf.text.corpus import Corpus
from polygon_hf.training import edges
from polygon_hf.training.batches import plan_block
from polygon_hf.training.edges import Edges
from polygon_hf.training.legs import Legs
from polygon_hf.training.objectives.base import Block
from polygon_hf.training.objectives.routed import RoutedTrilingual
from polygon_hf.training.sampler import Draw, Sampler


def language(words, sentences=10):
    frequencies = np.full(len(words), 1 / len(words), np.float32)
    return SimpleNamespace(forms=SimpleNamespace(words=words, counts=[sentences], frequencies=frequencies))


def test_a_route_sums_over_the_words_between_and_stronger_routes_count_more():
    random, families = np.random.default_rng(0), dict.fromkeys("abcd", language(list("wxyz")))
    joints = {pair: random.random((4, 4)) + 0.5 for pair in (("a", "c"), ("b", "c"), ("a", "d"), ("b", "d"))}
    unspoken = (np.array([0.5]), np.array([0.2]))
    matches = {p: Match(sparse.csr_array(j), unspoken, strength=0.6 if "c" in p else 0.3) for p, j in joints.items()}

    def through(c):
        first, second = joints["a", c], joints["b", c].T
        return np.einsum("ij,jk->ik", first / first.sum(1, keepdims=True), second / second.sum(1, keepdims=True))

    found = Routes(families, matches)
    expected = (2**routes.SHARPNESS * through("c") + through("d")) / (2**routes.SHARPNESS + 1)
    assert found.translations("a", "b").toarray() == pytest.approx(expected, abs=1e-5)
    lost_later = 0.2 * joints["a", "c"][0, 0] / joints["a", "c"][0].sum()
    assert found.in_place_of_a_match("a", "b").unspoken[0] == pytest.approx([0.5 + 0.5 * lost_later])


def test_many_languages_are_matched_with_the_largest_and_with_their_relatives():
    random = Random(0)
    stocks = [["".join(random.choices("abcdefghijklmnop", k=7)) for _ in range(50)] for _ in range(10)]
    families = {f"{n}{end}": language([word + end for word in stocks[n]]) for n in range(10) for end in "xy"}
    families["4x"].forms.counts = [99]
    relatives = closest_relatives({code: side.forms.words for code, side in families.items()}, families)
    assert all(code[0] == relative[0] for code, relative in relatives.items())
    pairs = pairs_to_match(families, [("1x", "7y")])
    assert {pair for pair in pairs if "4x" not in pair and pair[0][0] != pair[1][0]} == {("1x", "7y")}
    assert len(pairs) == 19 + 9 + 1


def test_a_pair_that_is_not_matched_gets_its_lexicon_from_a_route(polygon, text, tmp_path, monkeypatch):
    """German and French are each matched with English alone."""
    monkeypatch.setattr("polygon_hf.bootstrap.induction.pairs_to_match", lambda *_: [("en", "fr"), ("en", "de")])
    places = ["--output_dir", tmp_path / "run", "--cache_dir", tmp_path / "cache"]
    polygon("train", "--mono", *text.mono[:3], "--test", *text.test[:3], "--word_by_word_only", *places)
    scores = Record.load(tmp_path / "run").test
    assert all(scores[key]["chrf"] > scores[key]["copying"]["chrf"] + 30 for key in ("fr>de", "de>fr"))


def measured(legs, verdicts=(), **losses):
    """Each edge's loss is the mean of an easy and a hard direction."""
    found = Edges("abc", legs, verdicts)
    found.update({tuple(name[::way]): loss + way / 4 for name, loss in losses.items() for way in (1, -1)}, 1)
    return found


def test_a_route_teaches_only_if_its_legs_together_lose_less_than_the_edge():
    uneven = measured(Legs(), ab=3.1, ac=2.0, bc=1.0)
    assert uneven.teachers == {("a", "b"): "c", ("b", "a"): "c"}
    assert uneven.needs()["a", "b"] > uneven.needs()["a", "c"] > uneven.needs()["b", "c"]
    assert not measured(Legs(), ab=2.9, ac=2.0, bc=1.0).teachers
    assert measured(legs_of(("ac", 50_000)), ab=2.0, ac=2.1, bc=1.0).teachers["a", "b"] == "c"


def test_an_easy_round_trip_does_not_make_a_poor_lexicon_a_teacher():
    losses, fits = {"ab": 1.5, "ac": 2.8, "bc": 1.1}, {"ab": 0.2, "ac": 0.7, "bc": 0.4}
    assert measured(Legs(), **losses).teachers["a", "c"] == "b"
    judged = measured(Legs(), [Verdict(*pair, "good", fit, 0.0) for pair, fit in fits.items()], **losses)
    assert not judged.teachers and judged.strength("a", "c") > judged.strength("a", "b")


def legs_of(*pairs):
    """Languages b and c are close relatives. A sentence names its language, and any that it came from."""
    tables = [Dataset.from_dict({code: [f"{code}{i}" for i in range(size)] for code in pair}) for pair, size in pairs]
    lexicon = SimpleNamespace(words=dict.fromkeys("abc"), respelling={("b", "c"): {}, ("c", "b"): {}})
    return Legs(tables, SimpleNamespace(lexicon=lexicon, words=lambda lines, _, b, __: [[f"{b}<{x}"] for x in lines]))


class Letters:
    """A codec with one token for each sentence, and an engine that marks what it translates."""

    def __init__(self):
        self.languages = {code: code for code in "abc"}

    def encode(self, texts):
        return [[text] for text in texts]

    def decode(self, rows):
        return [text for (text,) in rows]

    def generate(self, sources, *_, independent):
        return [[Hypothesis([f"{tag}<model<{text}"], 0.0)] for tag, text in sources]


def test_draws_go_to_the_directions_that_have_no_parallel_text_and_are_not_between_relatives():
    texts = {code: Corpus(Dataset.from_dict({code: [code] * 10}), {}, "") for code in "abc"}
    needs = Edges("abc", legs_of(("ac", 4 * edges.HALF_TRUSTED))).needs()
    drawn = Counter(draw[1:3] for draw in Sampler(texts, 1, 0.0).draw(20_000, Random(0), needs))
    for (a, b), need in {"ab": 1, "ac": 0.2, "bc": edges.RELATIVES_NEED}.items():
        share = need / (2 * (1.2 + edges.RELATIVES_NEED))
        assert [drawn[a, b], drawn[b, a]] == pytest.approx([20_000 * share] * 2, abs=200)


def test_parallel_text_bridges_to_a_relative_that_has_less():
    assert legs_of(("ac", 10)).bridges == legs_of(("ac", 10), ("ab", 9)).bridges == {("a", "b"): "c"}
    assert legs_of(("ac", 10), ("ab", 10)).bridges == legs_of(("bc", 10)).bridges == legs_of().bridges == {}
    logs = Edges("bac", legs_of(("ac", 10))).logs(teaching=True)
    assert logs == {edge_key("b", "a", "c"): 1}


@pytest.mark.parametrize("passes, made", [(0, 0.9), (2.5, 0.7), (50, 0.5)])
@pytest.mark.parametrize("weight, sentences, share", [(1, 10, 1), (0.5, 10, 0.5), (1, 40, 0.25)])
def test_a_bridge_teaches_both_directions_from_true_pairs_without_the_model(weight, sentences, share, passes, made):
    sampler = SimpleNamespace(texts=dict.fromkeys("abc", range(sentences)))
    block = Block(6000, 0.0, Random(0), sampler, Letters(), 8, score=None, passes=passes)
    block.warm = [Draw("own", a, b, None) for a, b in permutations("abc", 2)] * 1000
    objective = RoutedTrilingual(ObjectiveOptions(trilingual_weight=str(weight)), legs_of(("ac", 10)))
    (term,) = plan_block([objective], block, engine=None)

    rows = Counter((tag, source, target) for (((tag, source), (target,)),), _ in term.examples)
    from_b = {("a", f"b<c{i}", f"a{i}") for i in range(10)}
    into_b = {("b", f"a{i}", f"b<c{i}") for i in range(10)}
    assert rows.keys() == from_b | into_b
    assert sum(rows[row] for row in from_b) == pytest.approx(1000 * share, abs=50)
    assert sum(rows[row] for row in into_b) == pytest.approx(1000 * share * made, abs=50)
    assert len(block.warm) + rows.total() == 6000 and term.weight == rows.total() / 6000


@pytest.mark.parametrize(
    "ab, ac, lenders", [(0.3, 0.5, {("b", "a"): "c"}), (0.5, 0.3, {("c", "a"): "b"}), (0.3, 0.4, {})]
)
def test_a_relative_lends_its_text_only_if_its_edge_is_clearly_the_stronger(ab, ac, lenders):
    found = Edges("abc", legs_of(), [Verdict(*pair, "good", fit, 0.0) for pair, fit in (("ab", ab), ("ac", ac))])
    assert found.lenders == lenders and len(found.logs(teaching=True)) == len(lenders)


@pytest.mark.parametrize("inherited, lenders", [("ac", {("b", "a"): "c"}), ("ab", {})])
def test_a_pair_that_the_model_knows_is_lent_nothing_and_the_report_agrees(inherited, lenders):
    verdicts = [Verdict(*pair, "good", fit, 0.0) for pair, fit in (("ab", 0.3), ("ac", 0.5))]
    found = Edges("abc", legs_of(), verdicts, inherited)
    assert found.lenders == lenders and len(found.logs(teaching=True)) == len(lenders)


@pytest.mark.parametrize(
    "weight, passes, paired, share",
    [(1, 0, 0, 0.5), (0.5, 9, 0, 0.1), (0, 0, 0, 0), (1, 0, 5, 0), (1, 0, 2, 0.5 - 0.9 * 2 / 5)],
)
def test_a_lent_sentence_gives_both_sides_of_a_row_without_the_model(weight, passes, paired, share):
    texts = {code: Corpus(Dataset.from_dict({code: [f"own{i}{code}" for i in range(5)]}), {}, "") for code in "abc"}
    block = Block(2000, 0.0, Random(0), Sampler(texts, 1, 0.0), Letters(), 8, score=None, passes=passes)
    block.online, block.lenders = [Draw("own", "b", "a", None), Draw("own", "a", "b", None)] * 1000, {("b", "a"): "c"}
    legs = legs_of(("ac", paired)) if paired else legs_of()
    terms = plan_block([RoutedTrilingual(ObjectiveOptions(trilingual_weight=str(weight)), legs)], block, engine=None)

    rows = Counter((*source, *target) for term in terms for ((source, target),), _ in term.examples)
    lent = {row: count for row, count in rows.items() if "own" in row[1]}
    assert lent.keys() <= {("b", f"a<own{i}c", f"b<own{i}c") for i in range(5)}
    assert sum(lent.values()) == pytest.approx(1000 * share, rel=0.2) and len(block.online) + rows.total() == 2000


def test_the_lexicon_makes_the_leg_between_relatives_and_the_model_the_other():
    letters = Letters()
    block = Block(2, 0.0, Random(0), None, letters, 8, score=None, teachers={("a", "b"): "c", ("b", "a"): "c"})
    block.online = [Draw("a0", "a", "b", None), Draw("b0", "b", "a", None)]
    (term,) = plan_block([RoutedTrilingual(ObjectiveOptions(), legs_of())], block, lambda: letters)
    assert [example.rows for example in term.examples] == [
        [(["a", "b<c<model<a0"], ["a0"])],
        [(["b", "a<model<c<b0"], ["b0"])],
    ]


@pytest.fixture
def uneven(tiny, text, monkeypatch):
    """English has parallel text with French and with German, which then have a route."""
    monkeypatch.setattr(edges, "HALF_TRUSTED", 5)
    sets = ["--parallel", text.test[0], text.test[1], "--parallel", text.test[0], text.test[2]]
    return lambda *extra, name: tiny(*sets, "--warm_start", 0.5, *extra, languages=3, steps=16, name=name)


@pytest.mark.parametrize("samples", [1, 2])
def test_a_run_is_taught_by_its_routes_resumes_exactly_and_reports_them(polygon, uneven, tmp_path, samples):
    polygon("train", *uneven("--num_samples", samples, name="whole"))
    pause(uneven("--num_samples", samples, name="paused"), 7)
    trainer_of(uneven("--num_samples", samples, name="paused")).train()
    assert same_weights(tmp_path / "whole", tmp_path / "paused")
    last = [entry for entry in Record.load(tmp_path / "whole").history if "loss" in entry][-1]
    assert last[edge_key("fr", "de")] < last[edge_key("en", "fr")] and "trilingual" in last
    polygon("report", tmp_path / "whole", "--output", tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text("utf-8")
    assert page.count("was taught through") == 1 and "fr–de was taught through en" in page


def test_where_no_route_teaches_the_term_changes_nothing(polygon, tiny, tmp_path):
    for weight in "01":
        polygon("train", *tiny("--trilingual_weight", weight, languages=3, name=weight))
    assert same_weights(tmp_path / "0", tmp_path / "1")
