"""Strong edges teach weak ones: in the lexicon, in the choice of routes, and over a run."""

from random import Random
from types import SimpleNamespace

import numpy as np
import pytest
from running import pause, same_weights, trainer_of
from scipy import sparse

from polygon_hf.bootstrap import routes
from polygon_hf.bootstrap.lexicon import Match
from polygon_hf.bootstrap.routes import Routes, closest_relatives, pairs_to_match
from polygon_hf.record import Record, edge_key
from polygon_hf.training import edges
from polygon_hf.training.edges import Edges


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


def measured(parallel, **losses):
    found = Edges("abc", parallel)
    found.update({tuple(name): loss for name, loss in losses.items()}, 1)
    return found


def test_a_route_teaches_only_if_both_legs_are_clearly_stronger():
    uneven = measured({}, ab=2.5, ba=3.0, ac=2.2, ca=2.0, bc=1.0, cb=1.0)
    assert uneven.teachers == {("a", "b"): "c", ("b", "a"): "c"}
    assert uneven.needs()["a", "b"] > uneven.needs()["b", "c"]
    assert not measured({}, ab=2.0, ba=3.0, ac=1.9, ca=2.0, bc=2.8, cb=2.0).teachers  # b is merely hard

    one_strong_leg = {"ab": 2.0, "ba": 2.5, "ac": 2.1, "ca": 1.5, "bc": 1.0, "cb": 1.0}
    assert not measured({}, **one_strong_leg).teachers
    assert measured({frozenset("ac"): 50_000}, **one_strong_leg).teachers["a", "b"] == "c"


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


def test_where_no_route_teaches_the_term_changes_nothing(polygon, tiny, tmp_path, monkeypatch):
    monkeypatch.setattr(edges, "MARGIN", 100)
    for weight in "01":
        polygon("train", *tiny("--trilingual_weight", weight, languages=3, name=weight))
    assert same_weights(tmp_path / "0", tmp_path / "1")
