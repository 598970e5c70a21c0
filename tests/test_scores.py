"""Several test sets, their baselines, and what a run says of its results."""

import json
import re
import shutil

import pytest
import sacrebleu
from huggingface_hub import ModelCard
from running import trainer_of

from polygon_hf import PolygonError, Translator
from polygon_hf.bootstrap.stored import open_word_by_word
from polygon_hf.cli.configuration import training_settings
from polygon_hf.evaluation.sets import name_sets
from polygon_hf.record import Record
from polygon_hf.runs import workflow


@pytest.fixture
def aligned(text, tmp_path):
    def write(start, end, *languages):
        for code in languages:
            (tmp_path / f"{start}.{code}").write_text("\n".join(text.lines[code][start:end]), "utf-8")
        return [f"{code}={tmp_path}/{start}.{code}" for code in languages]

    return write


def bleu(outputs, references):
    return round(sacrebleu.corpus_bleu(outputs, [references]).score, 2)


def read(path):
    return path.read_text("utf-8").splitlines()


@pytest.mark.parametrize(
    "arguments, expected",
    [
        ("--test en=a fr=b --test de=c es=d", ["custom en fr", "custom de es"]),
        ("--test en=a --test fr=b --test de=c", ["custom en fr de"]),
        ("--test en=a fr=b en=c fr=d en=e de=f --test_name x", ["x en fr", "x 2 en fr", "x en de"]),
        ("--test en=a fr=b --test_name x --test en=c fr=d --test_name y", ["x en fr", "y en fr"]),
    ],
)
def test_sets_and_their_names(arguments, expected):
    settings = training_settings(arguments.split())
    named = name_sets(settings["test"], settings.get("test_name", []))
    assert [" ".join([name, *dict(files)]) for name, files in named] == expected
    with pytest.raises(PolygonError, match="4 names"):
        name_sets(settings["test"], ["a", "b", "c", "d"])


def test_a_poor_run_says_so_of_each_set(polygon, tiny, text, aligned, tmp_path):
    sets = ["--test", *aligned(0, 10, "en", "fr"), "--test", *aligned(10, 25, "en", "de"), "--test_name", "one", "two"]
    dev = ["--dev", *aligned(30, 35, "en", "fr"), "--dev", *aligned(40, 45, "fr", "de")]
    (tmp_path / "seen").write_text("\n".join(text.lines["de"][10:13]), "utf-8")
    shown = polygon("train", *tiny(*sets, *dev, "--mono", f"de={tmp_path / 'seen'}", languages=3, steps=4))
    record, card = Record.load(tmp_path / "run"), ModelCard.load(tmp_path / "run" / "README.md")
    scores = record.tests["two"]["en>de"]
    assert scores["copying"]["bleu"] == bleu(text.lines["en"][10:25], text.lines["de"][10:25])
    assert scores["in_training"] == {"sources": 0, "references": 3} and "0 sources, 3 references" in card.text
    assert f"{scores['word_by_word']['bleu']:.2f}" in shown.out.partition("Test set: two")[2]
    listed = {(result.dataset_name, result.dataset_config) for result in card.data.eval_results}
    assert listed == {("one", "en-fr"), ("one", "fr-en"), ("two", "en-de"), ("two", "de-en")}
    assert record.training["passes"] == pytest.approx(4 * 8 / 4800, rel=0.06)
    for place in (card.text, "\n".join(shown.err.splitlines()[-6:])):
        assert "two, BLEU is below that of word-by-word" in place and "saw little of its text" in place
    polygon("report", tmp_path / "run", "--output", tmp_path / "report.html")
    assert re.findall(r'<td class="(\w+)"', (tmp_path / "report.html").read_text("utf-8")) == ["below"] * 4
    polygon("evaluate", tmp_path / "run", "--test", *dev[4:], "--save", fails="--dev set")


def test_dev_sets_count_alike(tiny, text, aligned, monkeypatch):

    trainer = trainer_of(tiny("--dev", *aligned(0, 5, "en", "fr"), "--dev", *aligned(5, 30, "en", "fr")))
    right = dict(zip(text.lines["en"][:5], text.lines["fr"], strict=False))  # one direction of one set
    translate = lambda lines, *_: [right.get(line, "?") for line in lines]  # noqa: E731
    monkeypatch.setattr(workflow.PolygonTrainer, "translator", lambda *_, **__: translate)
    assert trainer.evaluate()["eval_dev_bleu"] == pytest.approx(25)
    trainer.run.close()


def test_evaluate_adds_to_a_run_and_writes_its_translations(polygon, run, text, aligned, tmp_path):
    copy, out = shutil.copytree(run, tmp_path / "copy"), tmp_path / "out"
    sets = ["--test", *aligned(0, 20, "en", "fr"), "--test", *aligned(20, 30, "en", "fr"), "--test_name", "custom", "b"]
    shown = json.loads(polygon("evaluate", copy, *sets, "--save", "--json", "--output_dir", out).out)
    assert shown["custom"]["en>fr"]["bleu"] == bleu(read(out / "en.fr.txt"), text.lines["fr"][:20])
    assert shown["b"]["fr>en"]["bleu"] == bleu(read(out / "fr.en.2.txt"), text.lines["en"][20:30])
    assert shown["b"]["fr>en"].keys() >= {"copying", "word_by_word", "in_training"}
    before, after = Record.load(run).tests, Record.load(copy).tests
    assert after == {"custom": before["custom"] | shown["custom"], "b": shown["b"]}
    kept = {path.stem for path in (copy / "test_translations").iterdir()}
    assert kept == {"en.de", "de.en", "fr.de", "de.fr"}
    polygon("report", copy, "--output", tmp_path / "report.html")
    assert set(re.findall(r'<td class="(\w+)"', (tmp_path / "report.html").read_text("utf-8"))) == {"above"}
    polygon("evaluate", copy, *sets, "--output_dir", out, fails="already holds")

    elsewhere = ["evaluate", copy, "--cache_dir", tmp_path / "empty", "--json", "--test"]
    assert json.loads(polygon(*elsewhere, *sets[4:6]).out) == shown["b"]  # the record still has this baseline
    new = polygon(*elsewhere, *aligned(30, 35, "en", "fr"))
    assert "word_by_word" not in new.out and "--cache_dir" in new.err


def test_a_word_by_word_run_translates_from_its_folder_alone(polygon, tiny, text, tmp_path):
    arguments, folder = tiny("--word_by_word_only", "--test", *text.test[:2]), tmp_path / "run"
    polygon("train", *arguments)
    expected = Record.load(folder).test["en>fr"]["bleu"]
    assert bleu(open_word_by_word(folder).translate(text.lines["en"], "en", "fr"), text.lines["fr"]) == expected > 20
    again = ["--test", *text.test[:2], "--test_name", "again", "--cache_dir", tmp_path / "empty", "--save"]
    polygon("evaluate", folder, *again)
    assert Record.load(folder).tests["again"]["en>fr"]["bleu"] == expected and not (folder / "README.md").exists()
    everything = b"".join(path.read_bytes() for path in folder.rglob("*.*"))
    assert not any(line.encode() in everything for line in read(text.folder / "train.en"))
    lines = "".join(f"- <b>{line}</b> %s\n" for line in text.lines["en"]).encode()
    drafts = polygon("translate", folder, "--src_lang", "en", "--tgt_lang", "fr", stdin=lines).out.splitlines()
    plain = [draft.removeprefix("- <b>").removesuffix("</b> %s") for draft in drafts]
    assert bleu(plain, text.lines["fr"]) == pytest.approx(expected, abs=1)
    translator = Translator(folder)
    assert "<i>homme</i>" in translator("The old <i>man</i> sees a dog.", "en", "fr")
    assert next(iter(translator.detect(text.lines["fr"][0]))) == "fr"

    (folder / "word_by_word" / "table-0.npz").write_bytes(b"")
    polygon("evaluate", folder, *again, fails="missing or damaged")
    polygon("train", *arguments)
    assert open_word_by_word(folder)
