"""Lines in the wrong language, and test lines that stand in the training text."""

import logging
from random import Random

import pytest

from polygon_hf.bootstrap.materials import Materials
from polygon_hf.errors import PolygonError
from polygon_hf.runs.inputs import read_inputs
from polygon_hf.settings import DataOptions, PolygonOptions
from polygon_hf.text.identification import Identifier

LATIN, CYRILLIC = "bdfgklmnprstaeiou", "бдфгклмнпрстаеиоу"


def words(seed):
    random = Random(seed)
    syllables = random.sample([c + v for c in LATIN[:12] for v in LATIN[12:]], 30)
    return ["".join(random.choices(syllables, k=random.randint(1, 4))) for _ in range(1500)]


def sentences(vocabulary, count, seed):
    """Distinct sentences, whose words follow Zipf's law."""
    random, weights = Random(seed), [1 / rank for rank in range(1, len(vocabulary) + 1)]
    return [" ".join(random.choices(vocabulary, weights, k=random.randint(6, 14))) + f" {i}." for i in range(count)]


def given(tmp_path, prefix="mono", **texts):
    for code, lines in texts.items():
        (tmp_path / f"{prefix}.{code}").write_text("\n".join(lines), "utf-8")
    return [f"{code}={tmp_path / prefix}.{code}" for code in texts]


def kept(corpus, code):
    return corpus.held_out.get(code, []) + corpus.sample(code, len(corpus))


@pytest.mark.parametrize("seed, strays", [(0, 10), (1, 100), (2, 600)])
def test_lines_in_another_language_or_script_are_dropped_and_counted(tmp_path, seed, strays):
    own, other = sentences(words(seed), 1000, 0), sentences(words(seed + 10), 1000 + strays, 1)
    cyrillic = [line.translate(str.maketrans(LATIN, CYRILLIC)) for line in sentences(words(seed), 1005, 2)]
    mixed = own + other[1000:] + cyrillic[1000:]
    Random(seed).shuffle(mixed)
    options = DataOptions(mono=given(tmp_path, qaa=mixed, qab=other[:1000], qac=cyrillic[:1000]))
    start = Materials(options)
    left = kept(start.mono["qaa"], "qaa")
    survivors = len(set(left) - set(own))
    assert set(own) <= set(left) and survivors <= 0.05 * strays
    assert left == [line for line in mixed if line in set(left)]
    assert start.mono["qaa"].dropped == {"in qab": strays - survivors, "in qac": 5}
    assert start.mono["qab"].dropped == start.mono["qac"].dropped == {}
    assert kept(Materials(options).mono["qaa"], "qaa") == left  # from the cache


@pytest.mark.parametrize("size", [20, 120, 2000])
@pytest.mark.parametrize("different", [0.0, 0.1, 0.5])
def test_close_relatives_survive_whatever_their_sizes(size, different):
    random, first = Random(0), words(0)
    second = [word.replace("a", "e") + "s" if random.random() < different else word for word in first]
    texts = {"qaa": sentences(first, 2000, 0), "qab": sentences(second, size, 1)}
    identifier = Identifier(texts)
    for code, lines in texts.items():
        assert (identifier.identify(lines, code) != code).mean() < 0.02


def test_a_line_is_judged_alone_and_a_foreign_name_does_not_condemn_it():
    texts = {"qaa": sentences(words(0), 500, 0), "qab": sentences(words(1), 500, 1)}
    lines = [texts["qaa"][0] + " " + max(words(1)[:20], key=len), "12 34", texts["qab"][0], ""]
    identifier = Identifier(texts)
    assert list(identifier.identify(lines, "qaa")) == ["qaa", "qaa", "qab", "qaa"]
    assert [identifier.identify([line], "qaa")[0] for line in lines] == ["qaa", "qaa", "qab", "qaa"]


def test_one_language_under_two_codes_is_kept_with_a_warning(tmp_path, caplog):
    mono = given(tmp_path, qaa=sentences(words(0), 500, 0), qab=sentences(words(0), 500, 1))
    with caplog.at_level(logging.WARNING):
        start = Materials(DataOptions(mono=mono))
    assert "qaa and qab look like one language" in caplog.text
    assert not any(text.dropped for text in start.mono.values())


def test_parallel_rows_go_whole_and_swapped_files_are_refused(tmp_path):
    a, b = sentences(words(0), 700, 0), sentences(words(1), 700, 1)
    mono = given(tmp_path, qaa=a[:500], qab=b[:500])
    untranslated = given(tmp_path, "pairs", qaa=a[500:], qab=a[500:503] + b[503:])
    (pairs,) = Materials(DataOptions(mono=mono, parallel=untranslated)).parallel
    assert (kept(pairs, "qaa"), kept(pairs, "qab")) == (a[503:], b[503:])
    assert pairs.dropped == {"in qaa on the qab side": 3}
    with pytest.raises(PolygonError, match="nearly all in qab on the qaa side"):
        Materials(DataOptions(mono=mono, parallel=given(tmp_path, "pairs", qaa=b[500:], qab=a[500:])))


def test_test_lines_in_the_training_text_are_counted(tmp_path, caplog):
    a, b = sentences(words(0), 310, 0), sentences(words(1), 310, 1)
    paragraph = " ".join(f"This is sentence number {i}." for i in range(12))
    mono = given(tmp_path, qaa=[*a[:300], paragraph], qab=b[:300])
    test = given(tmp_path, "test", qaa=[*a[297:306], paragraph], qab=b[300:])
    with caplog.at_level(logging.WARNING):
        read_inputs(PolygonOptions(mono=mono, test=test))
    assert [message.split(",")[0] for message in caplog.messages] == [
        "--test: 4 of 10 qaa lines stand in the training text"
    ]


@pytest.mark.parametrize("size, first_paired, paired", [(5000, 0, 400), (1200, 0, 300), (400, 1000, 100)])
def test_a_sample_has_the_parallel_sentences_that_the_own_text_lacks(tmp_path, size, first_paired, paired):
    a, b = sentences(words(1), 1400, 1), sentences(words(2), 1400, 2)
    mono = given(tmp_path, qaa=a[:1000], qab=b[:1000])
    parallel = given(tmp_path, "pairs", qaa=a[first_paired:], qab=b[first_paired:])
    materials = Materials(DataOptions(mono=mono, parallel=parallel))
    sample, held_out = materials.sample("qaa", size), materials.texts["qaa"].held_out["qaa"]
    assert len(set(sample)) == len(sample) == min(size, len(a) - len(held_out))
    assert len(set(sample) & set(a[1000:])) == paired and not set(sample) & set(held_out)


@pytest.mark.parametrize("enough, paired, joins", [(500, 400, False), (500, 1000, True), (1000, 400, True)])
def test_an_own_text_that_is_large_and_the_larger_keeps_its_tokens(tmp_path, monkeypatch, enough, paired, joins):
    monkeypatch.setattr("polygon_hf.bootstrap.materials.ENOUGH_OWN", enough)
    a, b = sentences(words(1), 800 + paired, 1), sentences(words(2), 800 + paired, 2)
    mono, parallel = given(tmp_path, qaa=a[:800], qab=b[:800]), given(tmp_path, "pairs", qaa=a[800:], qab=b[800:])
    sample = Materials(DataOptions(mono=mono, parallel=parallel)).sample("qaa")
    assert len(set(sample) & set(a[800:])) == paired * joins
