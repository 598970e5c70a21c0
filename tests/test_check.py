"""The verdict on a pair of languages, in `polygon check` and before training."""

import json
from random import Random

import pytest

from polygon_hf.record import Record
from polygon_hf.runs import plan

SUBJECTS, WORDS_OF_A_SUBJECT = 30, 8


def language(path, letters, seed, on_a_subject=1.0, count=2500):
    """Sentences that each keep to a subject. A word is spelt from its number, so its translation is known."""
    random = Random(seed)

    def sentence():
        subject = random.randrange(SUBJECTS)
        subjects = [subject if random.random() < on_a_subject else random.randrange(SUBJECTS) for _ in range(5)]
        numbers = [100 + each * WORDS_OF_A_SUBJECT + random.randrange(WORDS_OF_A_SUBJECT) for each in subjects]
        return " ".join(f"{spell(random.randrange(4), letters)} {spell(number, letters)}" for number in numbers) + "."

    path.write_text("\n".join(sentence() for _ in range(count)), "utf-8")
    return f"{path.name}={path}"


def spell(number, letters):
    return "".join(letters[int(digit)] for digit in str(number))


OURS, THEIRS = "abcdefghij", "αβγδεζηθικ"


@pytest.fixture
def check(polygon, tmp_path):
    """Of two such languages. A word list gives the lexicon, which is right, or else has its words shuffled."""

    def call(right=True, letters=THEIRS, **options):
        mono = [language(tmp_path / "qaa", OURS, 0, **options), language(tmp_path / "qab", letters, 1, **options)]
        words = list(range(100, 100 + SUBJECTS * WORDS_OF_A_SUBJECT))
        rows = zip(words, words if right else Random(0).sample(words, len(words)), strict=True)
        (tmp_path / "list").write_text("".join(f"{spell(a, OURS)}\t{spell(b, letters)}\n" for a, b in rows), "utf-8")
        arguments = ["--mono", *mono, "--word_list", f"qaa-qab={tmp_path / 'list'}", "--word_by_word_only", "--json"]
        return json.loads(polygon("check", *arguments).out)["pairs"]["qaa-qab"]

    return call


def test_a_right_lexicon_is_good(check):
    found = check()
    assert (found["verdict"], found["advice"]) == ("good", [])
    assert len(found["samples"]) > 5
    assert all(word.translate(str.maketrans(OURS, THEIRS)) == translation for word, translation in found["samples"])


@pytest.mark.parametrize(
    "options, advice",
    [
        ({"right": False}, "--teacher"),
        ({"on_a_subject": 0}, "closer subjects"),  # nothing in the text can show that the lexicon is right
        ({"letters": OURS}, "Copying fits"),  # it is right, and no better than copying
    ],
)
def test_a_lexicon_that_gains_nothing_fails(check, options, advice):
    found = check(**options)
    assert found["verdict"] == "failed" and advice in " ".join(found["advice"])


def test_a_tiny_text_is_never_good(check):
    found = check(count=400)
    assert found["verdict"] != "good" and "More text in qaa and qab" in found["advice"][0]


def test_check_fills_the_cache_and_train_gives_its_verdict(polygon, tiny, text, tmp_path, monkeypatch):
    lines = (text.folder / "train.fr").read_text("utf-8").splitlines()
    (tmp_path / "fr").write_text("\n".join([*lines, lines[0], "", "Le chien " * 20]), "utf-8")
    arguments = tiny("--cache_dir", tmp_path / "cache", "--max_minutes", 600, "--max_length", 32)
    arguments[2] = f"fr={tmp_path / 'fr'}"
    monkeypatch.setattr(plan, "forecast", lambda args, materials, minutes: plan.Forecast(minutes, 1000))
    found = json.loads(polygon("check", *arguments, "--json").out)
    french, pair, time = found["languages"]["fr"], found["pairs"]["en-fr"], found["time"]
    assert (french["sentences"], french["dropped"], french["too_long"]) == (1601, {"repeated": 1, "blank": 1}, 1)
    assert french["samples"][0] in lines and not (tmp_path / "run").exists()
    assert time["passes"] == pytest.approx(600 - time["preparation_minutes"], abs=0.02)
    assert time["passes"] < 600 and time["advised_minutes"] > 1000

    verdict = f"en-fr: {pair['verdict']} (fit {pair['fit']:.2f})"
    assert verdict in polygon("check", *arguments).out
    before_steps = polygon("train", *arguments).err.partition("step")[0]
    assert "Learning" not in before_steps
    assert all(part in before_steps for part in (verdict, f"Device: {time['device']}", "fr: about 1 sentences"))
    assert Record.load(tmp_path / "run").verdicts[0]["fit"] == pair["fit"]
