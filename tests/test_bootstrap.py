"""Lexicons, mappings and the users' resources."""

import csv
import itertools
import math
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
import torch
from scipy import sparse

from polygon_hf.bootstrap import bigrams, refinement, word_by_word
from polygon_hf.bootstrap.embeddings import read_vec, token_vectors, word_vectors
from polygon_hf.bootstrap.evidence.alignment import aligned_words
from polygon_hf.bootstrap.lexicon import Lexicon, Words
from polygon_hf.bootstrap.mapping import learn_rotation, standardise
from polygon_hf.bootstrap.reordering import Swaps
from polygon_hf.bootstrap.tables import conditional
from polygon_hf.bootstrap.vocabulary import Vocabulary
from polygon_hf.bootstrap.word_lists import read_word_list
from polygon_hf.errors import PolygonError

RIGHT = {
    "man": "homme",
    "book": "livre",
    "sees": "voit",
    "buys": "achète",
    "garden": "jardin",
    "in": "dans",
    "two": "deux",
    "house": "maison",
}


def table(path):
    with path.open(encoding="utf-8", newline="") as file:
        return {
            word: translation for word, translation, score in csv.reader(file, delimiter="\t") if 0 < float(score) <= 1
        }


def other_script(text):
    """Letters that share no shape and no sound with the originals."""
    return "".join(chr(0x10D0 + ord(c.lower()) * 7 % 41) if c.isalpha() else c for c in text)


@pytest.mark.parametrize("rewrite", [str, other_script])
def test_the_lexicon_is_found_with_or_without_shared_spelling(polygon, text, tmp_path, rewrite):
    (tmp_path / "fr").write_text(rewrite((text.folder / "train.fr").read_text("utf-8")), "utf-8")
    arguments = ["lexicon", "--mono", text.mono[0], f"fr={tmp_path / 'fr'}", "--output_dir", tmp_path / "out"]
    polygon(*arguments)
    found = table(tmp_path / "out" / "en-fr.tsv")
    assert sum(found[word] == rewrite(right) for word, right in RIGHT.items()) >= 6
    assert table(tmp_path / "out" / "fr-en.tsv")[rewrite("dans")] == "in"
    polygon(*arguments, fails="already holds")


def test_word_lists_and_vectors_overrule_the_counts(polygon, text, tmp_path):
    mono, swapped = ["--mono", *text.mono[:2]], {"garden": "forêt", "forest": "jardin", "sees": "vend", "sells": "voit"}
    (words := tmp_path / "words").write_text("".join(f"{a}\t{b}\n" for a, b in swapped.items()), "utf-8")
    polygon("lexicon", *mono, "--word_list", f"en-fr={words}", "--output_dir", tmp_path / "a")
    assert table(tmp_path / "a" / "en-fr.tsv").items() >= swapped.items()
    polygon(
        "lexicon", *mono, "--word_list", f"fr-en={words}", "--output_dir", tmp_path / "b", fails="look like en then fr"
    )

    words.write_text("".join(f"{a}\t{b}\tchecked\n" for a, b in RIGHT.items()), "utf-8")
    polygon("lexicon", *mono, "--word_list", f"en-fr={words}", "--output_dir", tmp_path / "b", fails="third column")

    pairs = table(tmp_path / "a" / "en-fr.tsv")
    pairs = {a: b for b, a in {b: a for a, b in [*reversed(pairs.items()), *swapped.items()]}.items()}
    vectors = torch.randn(len(pairs), 12, generator=torch.Generator().manual_seed(0))
    for code, names, matrix in (("en", pairs, vectors), ("fr", pairs.values(), vectors.flip(1))):
        rows = (" ".join([name, *map(str, row)]) for name, row in zip(names, matrix.tolist(), strict=True))
        (tmp_path / f"{code}.vec").write_text("\n".join(rows), "utf-8")
    given = [
        "lexicon",
        *mono,
        "--embeddings",
        *(f"{c}={tmp_path / c}.vec" for c in ("en", "fr")),
        "--mapping_seed",
        "none",
    ]
    polygon(*given, "--lexicon", "vectors", "--output_dir", tmp_path / "c")
    assert table(tmp_path / "c" / "en-fr.tsv").items() >= swapped.items()
    polygon(*given, "--output_dir", tmp_path / "d")  # beside the counts, they win some words
    assert table(tmp_path / "d" / "en-fr.tsv").items() & swapped.items()


def test_a_word_too_rare_for_a_vector_neither_gets_nor_is_a_translation(polygon, text, tmp_path):
    for code, word in (("en", "quokka"), ("fr", "wombat")):
        sentences = (text.folder / f"train.{code}").read_text("utf-8")
        (tmp_path / code).write_text(sentences.replace(".", f" {word}.", 3), "utf-8")
    mono = [f"{code}={tmp_path / code}" for code in ("en", "fr")]
    polygon("lexicon", "--mono", *mono, "--lexicon", "vectors", "--output_dir", tmp_path / "out")
    found = table(tmp_path / "out" / "en-fr.tsv")
    assert "quokka" not in found and "wombat" not in found.values()
    assert found.keys() >= RIGHT.keys()


def test_neighbours_are_counted_within_sentences():
    sentences = ["a b c a", "B a", "c c b a b"]
    vocabulary = Vocabulary.build(sentences)
    for distance in (1, 2, 3):
        rows = [["\n", *sentence.lower().split(), "\n"] for sentence in sentences]
        expected = Counter(pair for row in rows for pair in zip(row, row[distance:], strict=False))
        counted = vocabulary.pairs(distance).todok().items()
        assert {(vocabulary.words[i], vocabulary.words[j]): n for (i, j), n in counted} == expected


def test_word_by_word_search_and_sampling_against_enumeration(monkeypatch):
    monkeypatch.setattr(word_by_word, "LEAST_ODDS", math.inf)
    random, words = np.random.default_rng(0), {"xx": ["\n", "a", "b", "c"], "yy": ["\n", "p", "q", "r"]}
    joint = np.pad(random.random((3, 3)) + 0.2, (1, 0))
    joint[0, 0] = 1
    counts = random.integers(0, 9, (4, 4)).astype(float)
    sides = {code: Words(forms, counts.sum(1), np.arange(4), sparse.csr_array(counts)) for code, forms in words.items()}
    lexicon = Lexicon(sides, {("xx", "yy"): conditional(sparse.csr_array(joint))})
    unigram, totals = counts.sum(0) / counts.sum(), counts.sum(1, keepdims=True)
    of_classes = (counts + bigrams.SMOOTH) / (totals * unigram + bigrams.SMOOTH)  # each word here is a class
    freed = bigrams.DISCOUNT * (counts > 0).sum(1, keepdims=True)
    bigram = ((counts - bigrams.DISCOUNT).clip(min=0) + freed * unigram * of_classes) / totals
    weights = {
        " ".join(words["yy"][j] for j in path): math.prod(joint[i, j] for i, j in zip((1, 3, 2), path, strict=True))
        * math.prod(bigram[i, j] / unigram[j] for i, j in itertools.pairwise((0, *path, 0)))
        ** word_by_word.LANGUAGE_MODEL
        for path in itertools.product((1, 2, 3), repeat=3)
    }
    translator = word_by_word.WordByWord(lexicon)
    best = translator.translate(["a c b", "a Unknown b c a", ""], "xx", "yy")
    assert (best[0], best[1].split()[1], best[2]) == (max(weights, key=weights.get), "Unknown", "")
    drawn = Counter(map(" ".join, translator.words(["a c b"] * 10_000, "xx", "yy", random)))
    for sentence, weight in weights.items():
        assert drawn[sentence] / 10_000 == pytest.approx(weight / sum(weights.values()), abs=0.015)


def test_rare_words_agree_by_their_endings(monkeypatch):
    monkeypatch.setattr(bigrams, "ALONE", 1)
    vocabulary = Vocabulary.build(["bonas casas", "bonos libros", "altas", "muros", "mesas"] * 20)
    model, index = bigrams.Bigrams(vocabulary.pairs(1), vocabulary.forms), vocabulary.index
    agreeing, other = model(np.array(index["altas"]), np.array([index["mesas"], index["muros"]]))
    assert agreeing > other + 1


def test_expected_counts_against_enumeration(monkeypatch):
    monkeypatch.setattr(refinement, "UNLIKELY", 0.05)
    monkeypatch.setattr(refinement, "PAIRS_AT_ONCE", 7)
    random = np.random.default_rng(0)
    table = conditional(sparse.csr_array(random.random((6, 5)) ** 3 * (np.arange(6) != 2)[:, None]))
    ours, theirs = (random.integers(0, 4, (size, size)).astype(float) for size in (6, 5))
    model, chances, expected = (
        bigrams.Bigrams(sparse.csr_array(theirs), list("abcde")),
        table.toarray(),
        np.zeros((6, 5)),
    )
    swaps, ratios = Swaps(*random.normal(-0.5, 1, (2, 6))), np.exp(model(*np.indices((5, 5))))
    for first, second in zip(*ours.nonzero(), strict=True):
        swapped = 1 / (1 + math.exp(-swaps.first[first] - swaps.second[second]))
        swapped *= swapped > refinement.SELDOM_SWAPPED
        prior = np.outer(chances[first], chances[second])
        posterior = prior * (prior > 0.05) * np.sqrt((1 - swapped) * ratios + swapped * ratios.T)
        posterior *= ours[first, second] / max(posterior.sum(), 1e-30) / 2
        expected[first] += posterior.sum(1)
        expected[second] += posterior.sum(0)
    found = refinement.expected_counts(table, sparse.csr_array(ours), model, swaps, 0.5)
    assert found.toarray() == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("seeds", [[(i, i) for i in range(25)], []], ids=["seeded", "unseeded"])
def test_mapping_recovers_a_known_rotation(seeds):
    torch.manual_seed(0)
    x, rotation = standardise(torch.randn(400, 12) * torch.linspace(0.3, 2, 12)), torch.linalg.qr(torch.randn(12, 12)).Q
    order = torch.cat([torch.arange(25), 25 + torch.randperm(375)])
    y = standardise((x @ rotation + 0.005 * torch.randn_like(x))[order])
    torch.testing.assert_close(learn_rotation(x, y, seeds), rotation, atol=0.03, rtol=0)


def test_parallel_sentences_give_their_words(text):
    en, fr = (Vocabulary.build(text.lines[code]) for code in ("en", "fr"))
    best = aligned_words(en, fr, zip(text.lines["en"], text.lines["fr"], strict=True)).argmax(1)
    assert sum(fr.words[best[en.index[word]]] == right for word, right in RIGHT.items()) >= 7


@pytest.mark.parametrize("learn", [token_vectors, word_vectors])
def test_fasttext_is_reproducible(text, learn):
    first, second = (learn((line.split() for line in text.lines["en"]), 1) for _ in range(2))
    assert np.isfinite(first.matrix).all() and (first.matrix == second.matrix).all()


def saved(tmp_path, content, encoding="utf-8") -> Path:
    (tmp_path / "file").write_bytes(content.encode(encoding))
    return tmp_path / "file"


@pytest.mark.parametrize(
    "content",
    [
        "dog\tchien\ncar\tvoiture\ncar\tauto\n",
        "dog chien\ncar   voiture \ncar auto",
        "dog chien\ncar voiture, auto",
        "English,French\r\nDog,Chien\r\n\r\nCAR,voiture,auto\r\n",
        'en;fr;note\n"dog";"chien";a pet\ncar;"voiture; auto";\n;;\n',
        "Français\tAnglais\nchien\tdog\nvoiture\tcar\nauto\tcar\n",
        "My words\n# checked\nword\ttranslation\tscore\ndog\tchien\t0.9\ncar\tvoiture / auto\t0,5\n",
        "dog\tchien\t0.9\ncar\tvoiture\t0.6\ncar\tauto\t0.4\n",
        "1,dog,chien\n2,car,voiture\n3,car,auto\n",
        "sep=;\ndog;chien\ncar;voiture, auto\n",
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_word_lists_as_people_save_them(tmp_path, content, encoding):
    found = read_word_list(f"en-fr={saved(tmp_path, content, encoding)}", ["en", "fr"], "utf-8")
    assert [(a.lower(), b.lower()) for a, b in found.entries] == [("dog", "chien"), ("car", "voiture"), ("car", "auto")]


@pytest.mark.parametrize(
    "content, message",
    [
        ("dog chien\nice cream glace\n", "line 2: more than two words"),
        ("dog\tchien\ncat\tchat\ncar,voiture\n", "line 3: .* another separator"),
        ('dog,chien\n"cat,chat\ncar,auto\n', "line 2: broken quoting"),
        ("dog\ncat\n", "no pair"),
    ],
)
def test_ambiguous_word_lists_name_the_cause(tmp_path, content, message):
    with pytest.raises(PolygonError, match=message):
        read_word_list(f"en-fr={saved(tmp_path, content)}", ["en", "fr"], "utf-8")


@pytest.mark.parametrize("header", ["4 2\r\n", ""])
def test_vectors_are_read_up_to_the_limit(tmp_path, header):
    path = saved(tmp_path, header + "The 1 2 \r\nthe 3 4\r\ndog 5 6e-1\r\nbad 1\r\n", "utf-8-sig")
    words, matrix = read_vec(path, 3, "utf-8")
    assert words == ["the", "dog"] and matrix.ravel() == pytest.approx([1, 2, 5, 0.6])
    with pytest.raises(PolygonError, match=f"line {5 if header else 4}"):
        read_vec(path, 9, "utf-8")
