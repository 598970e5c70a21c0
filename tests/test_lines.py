"""What a line keeps, shown with a model that gives each sentence back, or its words backwards."""

import re
from random import Random
from xml.etree import ElementTree

import numpy as np
import pytest
import torch
from conftest import random_marian
from transformers import pipeline

from polygon_hf import PolygonError, Translator
from polygon_hf.inference.endings import with_ending
from polygon_hf.inference.sentence_model import Translation, word_spans
from polygon_hf.model import alignment
from polygon_hf.model.weights import Weights


class Scripted:
    """A `SentenceModel` that applies `change`, and aligns equal words or else at random."""

    def __init__(self, change=str):
        self.change, self.seen = change, []

    def translate(self, sentences, source, target, n, search):
        self.seen += [re.sub("[\ue000-\ue003]", "_", sentence.text) for sentence in sentences]
        return [[Translation(self.change(sentence.text), -1.0)] for sentence in sentences]

    def align(self, pairs, target):
        found = []
        for pair in pairs:
            ours, theirs = ([text[a:b] for a, b in word_spans(text)] for text in pair)
            weights = (
                np.equal.outer(theirs, ours) + 1e-3 * np.random.default_rng(0).random((len(theirs), len(ours))) ** 9
            )
            found.append(weights / weights.sum(1, keepdims=True))
        return found


def backwards(sentence):
    return " ".join(sentence.rstrip(".").split()[::-1]) + "."


@pytest.fixture(scope="module")
def translator(run):
    return Translator(run, "cpu")


@pytest.fixture
def scripted(translator, monkeypatch):
    def translate(line, change=str, source="en", **options):
        monkeypatch.setattr(translator, "model", model := Scripted(change))
        return translator.translate(line, source, "fr", **options), model.seen

    return translate


def test_an_unseen_form_is_read_as_a_known_one_but_not_between_relatives(scripted, translator, monkeypatch):
    line = "The man sees the gardeny."
    assert scripted(line)[1] == scripted(line, source=None)[1] == ["The man sees the garden."]
    monkeypatch.setattr(translator.segmenter, "relatives", [["en", "fr"], ["fr", "en"]])
    assert scripted(line)[1] == scripted(line, source=None)[1] == [line]
    assert scripted(line, source="de")[1] == ["The man sees the garden."]


@pytest.mark.parametrize(
    "field",
    [
        *(
            "-5",
            "(-5)",
            "50 %",
            ".5",
            "1\xa0000,5\xa0%",
            "+3.5",
            "https://a.org/Default.aspx?ID=5",
            "Https://a.org/x_(y)",
        ),
        *(
            "%d",
            "%s",
            "%(count)d",
            "%1$s",
            "%.2f",
            "%dth",
            "$NAME",
            "${a.b}",
            "{user.name}",
            "{{ a }}",
            "{}",
            "%s/%s",
            "%1",
            r"\ref{a}",
        ),
        *("`a. B`", "setup.py", "a_b.txt", "--help", "/usr/bin", "&amp;", "<name>", "H<sub>2</sub>O", "me@a.org"),
    ],
)
def test_a_field_passes_whole(scripted, field):
    line = f"The man sees {field} in the garden."
    assert scripted(line) == (line, ["The man sees _ in the garden."])


@pytest.mark.parametrize(
    "layout",
    [
        *(
            "<p>{}</p>",
            "- {}",
            "## {}",
            "    {}  ",
            "17\t{}",
            "{0}\t{0}",
            "> > {}",
            "1. {}",
            "| {0} | {0} |",
            "- [x] {}",
        ),
        *('"{0} {0} {0}"', "({0} {0})", "„{0}  {0}“", "« {0} {0} »", "'{0} {0}'", '"{}', "<b>{0} <i>{0}</i></b>"),
        *("**{}**", "<li><a href='a'>{}", '<a title="a>b">{}</a>', "{0}<br>{0}", "♪ {} ♪"),
    ],
)
def test_layout_stays_outside_the_model(scripted, layout):
    sentence = "The man sees a house."
    assert scripted(layout.format(sentence), backwards) == (
        layout.format(backwards(sentence)),
        [sentence] * layout.format("@").count("@"),
    )


def test_where_sentences_end(scripted):
    line = "The man sees \"The man sees. The man sees.\" The man's house. The king's book."
    parts = ["The man sees", "The man sees.", "The man sees.", "The man's house.", "The king's book."]
    written, seen = scripted(line)
    assert written == line and [len(part.split()) for part in seen] == [len(part.split()) for part in parts]
    for code in ("de", "deu"):
        assert scripted("Der Mann sieht das 17. Haus.", source=code)[1] == ["Der Mann sieht das _ Haus."]
    assert len(scripted("Der Mann sieht 17. Eine Frau sieht das Haus.", source="de")[1]) == 2


def test_direction_marks_and_widths_change_no_word(scripted):
    for line in ("The man\u200e sees.", "The m\u061can sees.", "\u200fThe man sees.", "The ｍａｎ sees."):
        assert scripted(line) == ("The man sees.", ["The man sees."])


def test_marks_follow_their_words(scripted):
    for line, expected in (
        ("The <b>man</b> sees <a x>a <i>red</i> house</a>.", "<a x>house <i>red</i> a</a> sees <b>man</b> The."),
        ("The **man** sees [a house](x.html).", "[house a](x.html) sees **man** The."),
        ("The <b>m</b>an sees <i>12</i> houses.", "houses <i>12</i> sees <b>man</b> The."),
        ("The man sees %d red %s.", "%d red %s sees man The."),  # a program fills them in order
    ):
        assert scripted(line, backwards)[0] == expected


@pytest.mark.parametrize("change", [backwards, lambda _: "mot", lambda text: "un " * 9, lambda _: ""])
def test_tags_nest_as_they_did_whatever_the_model_writes(scripted, change):
    random, names = Random(0), iter(range(10**6))

    def content(depth):
        parts = random.choices(["the man", "sees.", "The house,", "12", "%s", "red", "(a", "book)", "\t"], k=3)
        for name in [f"t{next(names)}" for _ in range(random.randint(0, 2) if depth else 0)]:
            parts.insert(random.randint(0, 3), f"<{name}>{content(depth - 1) * (random.random() < 0.9)}</{name}>")
        return random.choice([" ", " ", ""]).join(parts)

    def parents(line):
        return {child.tag: parent.tag for parent in ElementTree.fromstring(f"<x>{line}</x>").iter() for child in parent}

    for line in (content(3) for _ in range(60)):
        written = scripted(line, change)[0]
        assert parents(written) == parents(line) and written.count("%s") == line.count("%s"), line


def test_the_models_slips_are_mended(scripted):
    lost = scripted("The man (the king) sees.", lambda text: re.sub("[()]", "", text))
    assert lost[0] == "The man (the king) sees."
    assert scripted("House.", lambda text: f"{text} {text}") == ("House.", ["house"])
    for translation, source, expected in (
        ("Il court.", "Does he run?", "Il court?"),
        ("Court-il ?", "Does he run?", "Court-il ?"),
        ("Un titre.", "A heading", "Un titre"),
        ("Le nom", "The name:", "Le nom:"),
        ("走れ。", "Run!", "走れ！"),
    ):
        assert with_ending(translation, source) == expected


def test_a_real_model_puts_a_tag_on_the_translation(translator):
    line = "The man sees a red house in the garden."
    plain = translator.translate(line, "en", "fr")
    _, _, _, noun, colour, *_ = plain.split()  # so small a model may confuse words that are used alike
    for word, expected in (("man", "homme"), ("red", colour), ("house", noun), ("garden", "jardin")):
        written = translator.translate(line.replace(word, f"<b>{word}</b>"), "en", "fr")
        assert written == plain.replace(expected, f"<b>{expected}</b>") != plain


def test_alignment_rests_on_the_stock_models_attention(monkeypatch):
    monkeypatch.setattr(alignment, "LIKENESS", 0.0)
    monkeypatch.setattr(alignment, "FLOOR", 0.0)
    model = random_marian()
    model.set_attn_implementation("eager")
    rows = [([5, 6, 7, 0], [8, 9, 0]), ([*range(1, 12), 0], [4, 0]), ([3, 0], [5, 6, 7, 8, 0])]
    with torch.no_grad():
        found = alignment.align(Weights(model.state_dict(), vars(model.config), torch.float32), rows)
        for (source, target), ours in zip(rows, found, strict=True):
            stock = model(input_ids=torch.tensor([source]), labels=torch.tensor([target]), output_attentions=True)
            assert np.allclose(ours, torch.cat(stock.cross_attentions).mean((0, 1)), atol=1e-4)


def test_sentences_that_come_back_are_counted(polygon, run):
    lines = b"Valtorsen Brekke. The man sees a house.\n42\nhttps://a.org\nQuokka\n"
    assert "2 sentences came back" in polygon("translate", run, "--src_lang", "en", "--tgt_lang", "fr", stdin=lines).err


def test_a_glossary(polygon, run, translator, tmp_path):
    terms = tmp_path / "terms.en-fr.csv"
    terms.write_text(
        "English;French\nhouse;demeure\nred hat;bonnet écarlate\nred;vermeil\nRich King;Rich King\nbook;livre\n"
    )
    wanted = {
        "The man sees a House.": "demeure",
        "THE MAN SEES A HOUSE.": "DEMEURE",
        "House": "Demeure",
        "The man sees a <b>red</b> hat.": "<b>bonnet écarlate</b>",
        "The man sees the rich king.": "Rich King",
        "The man sees the houses.": translator.translate("The man sees the houses.", "en", "fr"),
        "The man sees a book.": translator.translate("The man sees a book.", "en", "fr"),
    }
    written = translator.translate(list(wanted), "en", "fr", glossary=terms)
    assert all(term in line for term, line in zip(wanted.values(), written, strict=True)), written
    given = ["--src_lang", "en", "--tgt_lang", "fr", "--glossary", f"en-fr={terms}"]
    assert polygon("translate", run, *given, stdin="\n".join(wanted).encode()).out.splitlines() == written
    pipe = pipeline("translation_en_to_fr", model=str(run), device="cpu", glossary=str(terms))
    assert [result["translation_text"] for result in pipe(list(wanted))] == written
    assert "logis" in pipe("The man sees a house.", glossary={"house": "logis"})[0]["translation_text"]
    both_ways = Translator(run, "cpu", glossary=terms)
    assert "red hat" in both_ways.translate("L'homme voit un bonnet écarlate.", "fr", "en")
    assert "demeure" in both_ways.translate("The man sees a house.", "en", "fr", via="de")
    assert all("demeure" in option.text for option in both_ways.n_best(["The man sees a house."], "en", "fr", 3)[0])
    with pytest.raises(PolygonError, match="--glossary takes"):
        Translator(run, "cpu", glossary=f"en-xx={terms}")


def test_a_glossary_is_read_once_so_it_may_be_a_pipe_or_a_passing_file(run, tmp_path):
    terms = tmp_path / "terms.csv"
    terms.write_text("French;English\ndemeure;house\nbonnet écarlate;red hat\n", "utf-8")
    translator = Translator(run, "cpu", glossary=terms)
    terms.unlink()
    assert "demeure" in translator.translate("The man sees a house.", "en", "fr")
    assert "red hat" in translator.translate("L'homme voit un bonnet écarlate.", "fr", "en")


def test_documents_from_the_command_and_from_python(polygon, run, translator, tmp_path):
    sentence, given = "The man sees a house.", ["translate", run, "--src_lang", "en", "--tgt_lang", "fr"]
    page = f"# {sentence}\n\n```\n{sentence}\n```\n"
    expected = page.replace(sentence, translator.translate(sentence, "en", "fr"), 1)
    (tmp_path / "page.md").write_text(page)
    assert polygon(*given, "--input", tmp_path / "page.md").out == expected
    assert polygon(*given, "--format", "markdown", stdin=page.encode()).out == expected
    assert sentence not in polygon(*given, "--input", tmp_path / "page.md", "--format", "text").out
    assert translator.translate_document(page, "en", "fr", "markdown") == expected
    translator.translate_file(tmp_path / "page.md", tmp_path / "out.md", "en", "fr")
    assert (tmp_path / "out.md").read_text("utf-8") == expected
    polygon(*given, "--format", "htm1", fails="Did you mean html?")
    polygon(*given, "--column", "text", fails="--column is for")
    polygon(*given, "--format", "html", "--n_best", 2, fails="--n_best is for plain text")
