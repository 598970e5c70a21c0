"""A language is treated alike, whichever code names it."""

import pytest
from sacrebleu.metrics import BLEU

from polygon_hf.errors import PolygonError
from polygon_hf.evaluation.metrics import score
from polygon_hf.text import languages
from polygon_hf.text.sources import check_known, parse_assignments
from polygon_hf.text.words import split_sentences


@pytest.mark.parametrize(
    "codes, tokenizer",
    [
        ("zh zho cmn cmn_Hans zh-TW yue wuu", "zh"),
        ("ja jpn_Jpan tha khm mya lao bod shn", "char"),
        ("en deu ko zh-Latn qaa", "13a"),
    ],
)
def test_bleu_is_tokenised_by_script(codes, tokenizer):
    outputs, references = ["我们今天去公园 a b c d efg"], ["我们明天去公园 a b c d efh"]
    expected = BLEU(tokenize=tokenizer).corpus_score(outputs, [references]).score
    for code in codes.split():
        found = score(outputs, references, code, False)
        assert found["bleu"] == round(expected, 2) and f"tok:{tokenizer}|" in found["bleu_signature"], code


@pytest.mark.parametrize(
    "codes, text, count",
    [
        ("de deu ger-AT", "Am 3. Mai kam er.", 1),
        ("ru rus_Cyrl", "В 1999 г. Иван пришёл.", 1),
        ("el ell", "Τι; Ναι.", 2),
    ],
)
def test_sentences_are_split_by_the_languages_rules(codes, text, count):
    assert len(split_sentences(text, "en")) != count
    assert {len(split_sentences(text, code)) for code in codes.split()} == {count}


def test_two_codes_for_one_language_are_refused():
    for a, b in [("de", "deu"), ("zh", "cmn_Hans"), ("pt-BR", "por_br"), ("he", "iw")]:
        with pytest.raises(PolygonError, match=f"{a} and {b} are two codes for one language"):
            parse_assignments([f"{a}=x", "en=y", f"{b}=z"], "mono")
    different = ["pt", "pt-BR", "zh", "zh-Hant", "yue", "sr", "sr-Latn", "hr", "hsb", "dsb", "fa", "prs", "qaa", "qab"]
    assert list(dict(parse_assignments([f"{code}=x" for code in different * 2], "mono"))) == different
    with pytest.raises(PolygonError, match="Here that language is called de"):
        check_known([("deu", "x")], "test", ["en", "de"])


@pytest.mark.parametrize(
    "code, labels, expected",
    [
        ("en", "fr EN-gb", "EN-gb"),
        ("eng", "en-US en", "en"),
        ("pt-BR", "pt-PT", None),
        ("pt-BR", "pt-PT pt", "pt"),
        ("zho_Hant", "zh-CN zh-TW", "zh-TW"),
        ("zh", "zh-TW zh-CN", "zh-CN"),
        ("sr-Latn", "sr-Cyrl", None),
    ],
)
def test_the_closest_label(code, labels, expected):
    assert languages.closest(code, labels.split()) == expected
