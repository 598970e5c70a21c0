"""A word list holds in the lexicon and in the model, in its own letter case, however rare its words."""

import csv

import pytest

from polygon_hf import Translator
from polygon_hf.bootstrap.stored import open_word_by_word

# A word that the text has, two that it lacks, and a phrase.
ENTRIES = {"garden": "Potager", "Quokka": "marsupial", "zither": "cithare", "Old Forest": "Vieux bois"}


@pytest.fixture
def listed(tmp_path):
    def write(entries, name="list", codes="en-fr"):
        (tmp_path / name).write_text("".join(f"{a}\t{b}\n" for a, b in entries.items()), "utf-8")
        return f"{codes}={tmp_path / name}"

    return write


def rows(path):
    with path.open(encoding="utf-8", newline="") as file:
        return {word: translation for word, translation, _ in csv.reader(file, delimiter="\t")}


def test_corrections_hold_in_the_lexicon_and_rebuild_nothing(polygon, tiny, listed, tmp_path):
    polygon("train", *tiny("--word_by_word_only", languages=3, name="plain"))
    log = polygon("train", *tiny("--word_by_word_only", "--word_list", listed(ENTRIES), languages=3)).err
    assert "4 of 4 entries are used" in log and "Learning the lexicon" not in log
    for name, changes in (("en-fr", ENTRIES), ("fr-en", {b: a for a, b in ENTRIES.items()}), ("en-de", {})):
        before, after = (rows(tmp_path / run / "lexicon" / f"{name}.tsv") for run in ("plain", "run"))
        assert after == before | changes
    translator = open_word_by_word(tmp_path / "run")
    (french,) = translator.translate(["The quokka sees a zither in the old forest."], "en", "fr")
    assert all(word in french for word in ("marsupial", "cithare", "Vieux bois"))
    plain = open_word_by_word(tmp_path / "plain")
    assert translator.translate(["the old forest"], "en", "de") == plain.translate(["the old forest"], "en", "de")


def test_a_later_list_overrules_and_a_list_with_no_capital_takes_the_texts_case(polygon, tiny, listed, tmp_path):
    first, second = listed({"man": "frau", "book": "buch"}, "a", "en-de"), listed({"garten": "book"}, "b", "de-en")
    third = listed({"man": "mann"}, "c", "en-de")
    log = polygon("train", *tiny("--word_by_word_only", "--word_list", first, second, third, languages=3)).err
    assert "a: 1 of 2 entries are used" in log
    assert rows(tmp_path / "run" / "lexicon" / "en-de.tsv").items() >= {"man": "Mann", "book": "Buch"}.items()
    assert rows(tmp_path / "run" / "lexicon" / "de-en.tsv").items() >= {"frau": "woman", "Garten": "book"}.items()


def test_corrections_hold_in_the_model(polygon, text, listed, tmp_path):
    entries = {"zither": "cithare", "Polar Yacht": "Yacht boréal"}  # the text has none, nor even a z
    options = ["--max_steps", 200, "--d_model", 64, "--ffn_dim", 128, "--eval_steps", 0, "--use_cpu"]
    polygon("train", "--mono", *text.mono[:2], "--word_list", listed(entries), "--output_dir", tmp_path / "m", *options)
    translator = Translator(tmp_path / "m", "cpu", "fp32")
    french = translator.translate([f"The man sees the {word}." for word in entries], "en", "fr")
    english = translator.translate([f"L'homme voit le {word}." for word in entries.values()], "fr", "en")
    assert [word for word, line in zip(entries.values(), french, strict=True) if word not in line] == [], french
    assert [word for word, line in zip(entries, english, strict=True) if word not in line] == [], english
