"""Files that release 0.1.0 wrote (see format_1/write.py) still open whole."""

import json
import tarfile
from pathlib import Path

import pytest
import torch
from running import At, weights
from tokenizers import Tokenizer

from polygon_hf import PolygonError, PolygonTrainer, PolygonTrainingArguments, Translator
from polygon_hf.record import RECORD_FORMAT, Record
from polygon_hf.runs.migration import FORMAT_1
from polygon_hf.runs.presets import PRESETS
from polygon_hf.runs.recipe import RECORDED
from polygon_hf.storage import read_json


@pytest.fixture(autouse=True)
def released(tmp_path, monkeypatch):
    with tarfile.open(Path(__file__).with_name("format_1") / "files.tar.xz") as archive:
        archive.extraction_filter = getattr(tarfile, "data_filter", None)
        archive.extractall(tmp_path)
    monkeypatch.chdir(tmp_path)


def load(name):
    return json.loads(Path(name).read_bytes())


def trainer_of(run, *callbacks, **changes):
    settings = load("settings.json") | {"output_dir": run} | changes
    return PolygonTrainer(PolygonTrainingArguments(**settings), list(callbacks))


def test_every_recorded_option_says_how_format_1_behaved():
    assert set(RECORDED) <= set(FORMAT_1)


def test_a_model_its_export_and_a_lexicon():
    import ctranslate2

    lines, expected = Path("test.en").read_text("utf-8").splitlines(), load("translations.json")
    assert Translator("finished", "cpu", "fp32").translate(lines, "en", "fr", num_beams=1) == expected
    assert read_json(Path("export/export.json"))["languages"] == ["en", "fr"]
    tokenizer = Tokenizer.from_file("export/tokenizer.json")
    source = tokenizer.encode(f">>fr<< {lines[0]}").tokens
    (result,) = ctranslate2.Translator("export").translate_batch([source], beam_size=1, max_decoding_length=20)
    assert expected[0].startswith(tokenizer.decoder.decode(result.hypotheses[0]) or "nothing")
    assert read_json(Path("lexicon/lexicon.json"))["columns"] == ["word", "translation", "score"]


def test_a_record_opens_whole_and_its_sentences_stay_out_of_the_report(polygon, hub):
    stored, record = load("finished/polygon.json"), Record.load(Path("finished"))
    test_name, test, word_by_word = (stored.pop(name) for name in ("test_name", "test", "word_by_word"))
    assert stored.pop("polygon_format") == 1 and {name: getattr(record, name) for name in stored} == stored
    for key, scores in record.tests[test_name].items():
        assert scores.items() >= test.pop(key).items() and scores["word_by_word"] == word_by_word[key]
    assert not test
    polygon("report", "finished", "paused")
    page = Path("report.html").read_text("utf-8")
    assert "Back translation" in page and record.samples[0][1] not in page
    polygon("push", "finished", "tester/released")
    assert b"16 steps" in hub.repos["tester/released"]["files"]["README.md"]
    Path("finished/polygon.json").write_text(json.dumps(stored | {"polygon_format": RECORD_FORMAT + 1}))
    polygon("report", "finished", fails="Upgrade it")


def test_a_finished_run_is_left_as_it_is_or_trained_on():
    model = Path("finished/model.safetensors").read_bytes()
    trainer_of("finished").train()
    assert Path("finished/model.safetensors").read_bytes() == model
    trainer_of("finished", max_steps=20).train()
    assert "20 steps" in Path("finished/README.md").read_text("utf-8")
    assert Record.load(Path("finished")).samples == []


def test_a_paused_run_goes_on_with_its_own_tokenizer_and_settings(monkeypatch):
    monkeypatch.setitem(PRESETS, "polygon", {"word_drop": 0.3, "max_length": 64})  # as if the defaults had changed
    with pytest.raises(PolygonError, match="word_drop was 0.05, now 0.3"):
        trainer_of("paused", word_drop=0.3)
    with pytest.raises(PolygonError, match="the fr data differs"):
        trainer_of("paused", mono=["en=train.en", "fr=train.fr", "fr=test.fr"])
    stored, seen = load("paused/polygon.json"), []
    tokenizer = load("paused/checkpoint-7/tokenizer.json")
    table = weights(Path("paused/checkpoint-7"))["model.shared.weight"].clone()
    trainer = trainer_of("paused", At(7, lambda model: seen.append(model.model.shared.weight.clone())))
    trainer.train()
    settings = stored["settings"] | stored["chosen"]
    assert {name: getattr(trainer.args, name) for name in settings} == settings
    assert torch.equal(seen[0], table) and load("paused/tokenizer.json") == tokenizer
    steps = {int(state["step"]) for state in trainer.optimizer.state.values()}
    assert max(steps) == 16  # so the optimiser's state was restored
    # The batches that the checkpoint held give the same loss as in the release's unbroken run.
    ours, theirs = (Record.load(Path(name)).history for name in ("paused", "finished"))
    ours, theirs = (next(e["loss"] for e in log if e["step"] == 8 and "loss" in e) for log in (ours, theirs))
    assert ours == pytest.approx(theirs, rel=1e-3)
