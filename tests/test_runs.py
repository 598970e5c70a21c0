"""The life of a run: nothing is lost, misreported or leaked, and it can go on."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
from dataclasses import FrozenInstanceError, fields, replace
from types import SimpleNamespace

import pytest
import torch
from running import At, pause, same_weights, trainer_of, weights
from safetensors import SafetensorError
from transformers import (
    AutoTokenizer,
    HfArgumentParser,
    MarianConfig,
    MarianMTModel,
    TrainerControl,
    TrainerState,
    TrainingArguments,
)

from polygon_hf import PolygonError, PolygonTrainer, PolygonTrainingArguments, Translator
from polygon_hf.cli.configuration import training_settings
from polygon_hf.evaluation.sets import AlignedSet
from polygon_hf.record import Record
from polygon_hf.runs import scoring, trainer_options, workflow
from polygon_hf.settings import PolygonOptions
from polygon_hf.training import checkpoints, pacing
from polygon_hf.training import trainer as step
from polygon_hf.training.objectives.denoising import Denoising


def before(monkeypatch, owner, name, action):
    """Do `action` whenever `owner.name` is about to be called."""
    original = getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *args, **kwargs: action() or original(*args, **kwargs))


def terminate():
    signal.raise_signal(signal.SIGTERM)


def fail():
    raise SafetensorError("No space left on device")


@pytest.fixture
def scored(tiny, text):
    """Arguments of a run that has a test set, and no checkpoints on the way."""
    return lambda *extra, **kwargs: tiny(
        "--test", *text.test[:2], "--save_steps", 0, "--eval_steps", 0, *extra, **kwargs
    )


@pytest.mark.parametrize(
    "owner, name, action, error, finished",
    [
        (step, "round_trip", terminate, SystemExit, True),
        (checkpoints, "write_model", terminate, SystemExit, True),
        (scoring.AlignedSet, "score", terminate, SystemExit, True),
        (step, "round_trip", fail, SafetensorError, False),
        (workflow.PolygonTrainer, "keep_best", None, PolygonError, False),  # the disk is full from then on
        (workflow, "save_with_card", fail, SafetensorError, False),
        (scoring.AlignedSet, "score", fail, SafetensorError, True),
    ],
)
def test_no_step_is_lost_after_the_last(polygon, scored, tmp_path, owner, name, action, error, finished):
    polygon("train", *scored(name="unbroken"))
    with pytest.MonkeyPatch.context() as patch, pytest.raises(error):
        before(patch, owner, name, action or (lambda: before(patch, checkpoints, "write_model", fail)))
        trainer_of(scored()).train()
    record = Record.load(tmp_path / "run")
    assert (record.finished, record.test) == (finished, {})
    again = trainer_of(scored(), *(At(n, lambda _: pytest.fail("A step was taken again.")) for n in range(13)))
    again.train()
    assert same_weights(tmp_path / "run", tmp_path / "unbroken") and not list((tmp_path / "run").glob("*checkpoint*"))
    record, unbroken = Record.load(tmp_path / "run"), Record.load(tmp_path / "unbroken")
    assert record.test == unbroken.test != {} and record.check == unbroken.check


def test_the_model_is_saved_where_there_is_no_room_for_a_checkpoint(polygon, scored, tmp_path, monkeypatch):
    before(monkeypatch, checkpoints, "save_file", fail)
    assert "The last step has no checkpoint" in polygon("train", *scored()).err
    assert Record.load(tmp_path / "run").test and not list((tmp_path / "run").glob("*checkpoint*"))


@pytest.mark.parametrize("extra", [[], ["--word_by_word_only"]])
def test_other_test_files_are_scored_anew(polygon, tiny, text, tmp_path, extra):
    polygon("train", *tiny(*extra, "--keep_samples", "--test", *text.test[:3], languages=3))
    for code in ("en", "fr"):
        (tmp_path / code).write_text("\n".join(text.lines[code][:7]), "utf-8")
    other = tiny(*extra, "--keep_samples", "--test", f"en={tmp_path}/en", f"fr={tmp_path}/fr", languages=3)
    assert "en -> de" not in polygon("train", *other).out
    sizes = {key: scores["sentences"] for key, scores in Record.load(tmp_path / "run").test.items()}
    assert sizes == {"en>fr": 7, "fr>en": 7, "en>de": 60, "de>en": 60, "fr>de": 60, "de>fr": 60}
    outputs = {path: path.read_bytes() for path in (tmp_path / "run" / "test_translations").iterdir()}
    assert {path.stem.replace(".", ">"): content.count(b"\n") for path, content in outputs.items()} == sizes
    os.truncate(tmp_path / "run" / "test_translations" / "fr.en.txt", 10)
    polygon("train", *other)
    assert outputs == {path: path.read_bytes() for path in outputs}
    assert "BLEU" not in polygon("train", *tiny(*extra, languages=3)).out


def test_each_damaged_file_of_a_run_is_named(polygon, tiny, tmp_path):
    def damage_each(files, missing_too):
        for file in files:
            whole = file.read_bytes()
            os.truncate(file, len(whole) // 2)
            polygon("train", *tiny(), fails=f"{file} is damaged")
            if missing_too:
                file.unlink()
                polygon("train", *tiny(), fails=f"{file} is missing")
            file.write_bytes(whole)

    run = tmp_path / "run"
    pause(tiny(), 5)
    files = [path for path in (run / "checkpoint-5").iterdir() if path.suffix != ".py"]
    assert len(files) >= 11
    damage_each(files, missing_too=True)
    polygon("train", *tiny())
    damage_each([*run.glob("*.json"), run / "model.safetensors"], missing_too=False)


def test_a_readme_written_into_a_paused_run_stays(polygon, tiny, tmp_path):
    pause(tiny(), 5)
    (tmp_path / "run" / "README.md").write_text("My notes.")
    assert "kept as it is" in polygon("train", *tiny()).err
    assert (tmp_path / "run" / "README.md").read_text() == "My notes."


def test_no_sentence_is_in_the_folder_or_the_report_unless_asked_for(polygon, scored, run, text, tmp_path):
    trainer = trainer_of(scored("--save_steps", 5, "--eval_steps", 4, "--save_total_limit", 3))
    trainer.train()
    polygon("report", run, tmp_path / "run", "--output", tmp_path / "run" / "report.html")
    files = [path for path in (tmp_path / "run").rglob("*") if path.is_file()]
    everything = b"".join(path.read_bytes() for path in files)
    sentences = [
        line for code in ("en", "fr") for line in (text.folder / f"train.{code}").read_text("utf-8").split("\n")
    ]
    assert not any(line.encode() in everything for line in sentences[:200] + trainer.held_out["fr"])
    assert len(checkpoints.checkpoints(tmp_path / "run")) == 3 and b'"pending"' not in everything
    assert not any(path.suffix == ".txt" for path in files)
    polygon("report", tmp_path / "run", "--samples", fails="--keep_samples")
    polygon("report", run, "--samples", "--output", tmp_path / "asked.html")
    assert Record.load(run).samples[0][1] in (tmp_path / "asked.html").read_text("utf-8")


def test_more_steps_train_on_and_the_record_adds_up(polygon, scored, tmp_path):
    def stored():
        return {path.name: path.read_bytes() for path in (tmp_path / "run").iterdir() if path.is_file()}

    for name in ("run", "unbroken"):
        polygon("train", *scored(name=name))
    first, files, start = (
        Record.load(tmp_path / "run"),
        stored(),
        weights(tmp_path / "run")["model.shared.weight"].clone(),
    )
    polygon("train", *scored(steps=8), fails="has already trained for 12 steps")
    pause(scored(steps=40), 20)
    assert stored() == files  # the finished model and its scores stand until there is a new one
    assert "already finished" in polygon("train", *scored()).err
    assert "checkpoint-20" in polygon("train", *scored(steps=40)).err
    seen = []
    trainer_of(scored(steps=40, name="unbroken"), At(12, lambda m: seen.append(m.model.shared.weight.clone()))).train()
    assert torch.equal(seen[0], start) and same_weights(tmp_path / "run", tmp_path / "unbroken")
    whole = Record.load(tmp_path / "run")
    assert whole.finished and whole.training["steps"] == whole.check["step"] == whole.settings["max_steps"] == 40
    assert (
        whole.training["minutes"] > first.training["minutes"] and whole.history[: len(first.history)] == first.history
    )
    assert whole.test != first.test and "40 steps" in (tmp_path / "run" / "README.md").read_text("utf-8")
    logs = [entry for entry in whole.history if "loss" in entry]
    assert [entry["step"] for entry in logs] == list(range(1, 41)) and logs[12]["progress"] == 13 / 40


def clocked(monkeypatch, arguments, step_seconds=10):
    """A trainer on a clock that moves only with its steps."""
    trainer, now = trainer_of(arguments), [0.0]

    def wait(seconds):
        now[0] += seconds

    trainer.pacing.started, clock = 0.0, type("Clock", (), {"time": lambda: now[0]})
    for module in (pacing, scoring):
        monkeypatch.setattr(module, "time", clock)
    before(monkeypatch, trainer, "training_step", lambda: wait(step_seconds))
    return trainer, wait


def test_more_time_trains_on_from_a_finished_or_a_paused_run(scored, tmp_path):
    for minutes, stop in ((2, None), (4, 15), (6, None)):
        with pytest.MonkeyPatch.context() as patch:
            trainer, _ = clocked(patch, scored("--max_minutes", minutes, steps=-1))
            if stop:
                trainer.add_callback(At(stop, lambda _: terminate()))
                pytest.raises(SystemExit, trainer.train)
                continue
            trainer.train()
        spent = Record.load(tmp_path / "run").training
        assert (spent["steps"], spent["minutes"]) == (6 * minutes, pytest.approx(minutes))


@pytest.mark.parametrize("line_seconds, scored_in_time", [(1, True), (5, False)])
def test_the_time_limit_covers_the_scoring(polygon, scored, tmp_path, line_seconds, scored_in_time):
    arguments = scored("--max_minutes", 10, steps=10_000)
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(scoring.CHUNK, "cpu", 2)
        trainer, wait = clocked(patch, arguments)

        def translate(self, lines, *_, num_beams):
            wait(line_seconds * len(lines) * (num_beams > 1))
            return lines

        patch.setattr(Translator, "translate", translate)
        trainer.train()
        assert 570 < trainer.pacing.seconds < 630 and trainer.state.global_step > 35  # and the rest went to steps
    assert bool(Record.load(tmp_path / "run").test) == scored_in_time
    assert "en -> fr" in polygon("train", *arguments).out


@pytest.mark.parametrize("languages, largest", [("ab", 64), ("abcd", 256)])
def test_more_directions_are_timed_on_a_larger_sample(languages, largest):
    """A small batch is slow for its size, so it would set aside far too much time for many directions."""
    test = AlignedSet("", {code: [f"{code} {n}" for n in range(1024)] for code in languages})
    recipe = SimpleNamespace(max_minutes=10, lowercase=False, device=torch.device("cpu"), world_size=1)
    run, sizes = SimpleNamespace(inputs=SimpleNamespace(tests=[test]), recipe=recipe), []
    scoring.seconds_to_score(run, lambda lines, *_: sizes.append(len(lines)) or lines, None)
    assert max(sizes) == largest


def test_slow_checks_do_not_take_the_time_of_training(tiny, monkeypatch):
    """One at each tenth of the run would take all of the time."""
    trainer, wait = clocked(monkeypatch, tiny("--max_minutes", 10, "--eval_steps", 0.1, steps=10_000))
    monkeypatch.setattr(step, "time", pacing.time)
    before(monkeypatch, step, "round_trip", lambda: wait(60))
    trainer.train()
    assert trainer.state.global_step >= 40 and trainer.pacing.seconds < 630


@pytest.mark.parametrize("rambling, checked", [(15, [2, 7]), (1000, [3, 8, 9])])
def test_checks_wait_until_a_model_ends_its_sentences(monkeypatch, rambling, checked):
    """Of 1,000 seconds, a step takes 10 and a check 12. The expected values are tenths of the run."""
    now, pace = [0.0], pacing.Pacing(0.0, 1003 / 60)
    monkeypatch.setattr(pacing, "time", SimpleNamespace(time=lambda: now[0]))
    monkeypatch.setattr(pacing, "RAMBLING_STEPS", rambling)
    shares = {"logging_steps": 0, "save_steps": 0, "eval_steps": 0.1, "logging_first_step": False}
    args = SimpleNamespace(**shares, logging_strategy="no", save_strategy="no", device="cpu")
    state, control, found = TrainerState(max_steps=10_000), TrainerControl(), []
    pace.on_train_begin(args, state, control)
    while not control.should_training_stop:
        if control.should_evaluate:
            found.append(round(10 * pace.progress))
            now[0] += 12
            pace.on_evaluate(args, state, control)
        now[0] += 10
        state.global_step += 1
        pace.on_step_end(args, state, control)
    assert found == checked


def test_preparation_is_given_up_when_the_time_is(tiny, monkeypatch):
    before(monkeypatch, workflow, "prepare", lambda: time.sleep(100) or pytest.fail("It was not interrupted."))
    with pytest.raises(PolygonError, match="left no time"):
        trainer_of(tiny("--max_minutes", 0.1))


def test_a_larger_model_keeps_the_preparation(polygon, tiny, tmp_path):
    options = ["--cache_dir", tmp_path / "cache", "--embedding_init", "joint", "--lexicon_size", 40]
    assert "Learning the" in polygon("train", *tiny(*options, steps=2)).err
    larger = [*options, "--d_model", 64, "--encoder_layers", 2]
    polygon("train", *tiny(*larger), fails="preparation the two have in common is cached")
    assert "Learning the" not in polygon("train", *tiny(*larger, name="larger")).err


def test_an_option_that_is_left_out_again_is_a_change(polygon, tiny):
    polygon("train", *tiny("--word_drop", 0.2, steps=2))
    polygon("train", *tiny(steps=2), fails="word_drop was 0.2")


def test_the_recipe_is_frozen_and_the_arguments_are_left_alone(tiny):
    args = PolygonTrainingArguments(**training_settings(tiny("--language_temperature", 0.01)))
    asked = args.to_dict()
    trainer = PolygonTrainer(args)
    trainer.train()
    assert args.to_dict() == asked and args.learning_rate is None and trainer.args.learning_rate
    with pytest.raises(FrozenInstanceError):
        trainer.args.learning_rate = 1
    assert replace(args, seed=1).to_dict() == asked | {"seed": 1}


def test_a_flag_beats_the_preset_under_the_stock_parser():
    parser = HfArgumentParser(PolygonTrainingArguments)
    common = ["--output_dir", "x", "--preset", "lample2018b"]
    (plain,), (flagged,) = (parser.parse_args_into_dataclasses(common + extra) for extra in ([], ["--muon", "true"]))
    assert (plain.muon, flagged.muon, flagged.d_model, flagged.seed) == (False, True, 512, 42)


def test_every_trainer_option_is_known_to_work_or_refused(monkeypatch):
    accepted = trainer_options.WORKING | trainer_options.IDLE | {field.name for field in fields(PolygonOptions)}
    others = [f for f in fields(TrainingArguments) if f.name not in accepted and not f.name.startswith("dataloader_")]
    assert len(others) > 30
    for field in (field for field in others if field.init):
        with pytest.raises(PolygonError, match=f"--{field.name} is not supported"):
            PolygonTrainingArguments(output_dir="x", **{field.name: field.default is not True})
    for variable, value in (("USE_FSDP", "true"), ("USE_DEEPSPEED", "true"), ("DYNAMO_BACKEND", "INDUCTOR")):
        with monkeypatch.context() as patch, pytest.raises(PolygonError, match="accelerate config"):
            patch.setenv(f"ACCELERATE_{variable}", value)
            PolygonTrainingArguments(output_dir="x")


@pytest.mark.parametrize("strategy, checked, saved", [("steps", [6, 12], [4, 8, 12]), ("no", [12], [12])])
def test_strategies_are_followed(tiny, tmp_path, strategy, checked, saved):
    options = ["--eval_strategy", strategy, "--save_strategy", strategy, "--save_steps", 4, "--save_total_limit", 5]
    trainer = trainer_of(tiny(*options))
    trainer.train()
    assert [entry["step"] for entry in trainer.state.log_history if "eval_round_trip" in entry] == checked
    assert list(map(checkpoints.step_of, checkpoints.checkpoints(tmp_path / "run"))) == saved


def test_a_model_and_objectives_of_ones_own(polygon, tiny, run, tmp_path):
    def trainer(**changes):
        config = MarianConfig.from_pretrained(run)
        config.update({"d_model": 24, "encoder_attention_heads": 3, "decoder_attention_heads": 3} | changes)
        own = {"model": MarianMTModel(config), "processing_class": AutoTokenizer.from_pretrained(run)}
        return PolygonTrainer(args, **own, objectives=[Denoising(args)])

    args = PolygonTrainingArguments(**training_settings(tiny("--denoising_weight", 1, languages=3)))
    with pytest.raises(PolygonError, match="activation_function must be relu"):
        trainer(activation_function="gelu")
    trainer().train()
    record, card = Record.load(tmp_path / "run"), (tmp_path / "run" / "README.md").read_text("utf-8")
    assert record.labels == {"denoising": "Denoising loss"} and "back_translation" not in str(record.history)
    assert "| `d_model` | 24 |" in card and "own model" in card and "monolingual text alone" not in card
    assert json.loads((tmp_path / "run" / "config.json").read_text())["decoder_attention_heads"] == 3
    assert not weights(tmp_path / "run")["model.shared.weight"][-1].any()
    assert Translator(tmp_path / "run").languages == ["en", "fr", "de"]
    polygon("train", *tiny("--denoising_weight", 1, languages=3), fails="the model data differs")


def test_output_keeps_a_log_and_a_files_permissions(polygon, run, text, tmp_path):
    log, private = tmp_path / "log", shutil.copy(text.folder / "test.de", tmp_path / "private")
    arguments = ["translate", run, "--src_lang", "en", "--tgt_lang", "fr", "--input", text.folder / "test.en"]
    private.chmod(0o600)
    polygon(*arguments, "--output", private)
    assert private.stat().st_mode & 0o777 == 0o600
    log.write_bytes(b"earlier\n")
    with log.open("ab") as file:
        command = [sys.executable, "-m", "polygon_hf", *arguments, "--output", "/dev/stdout"]
        subprocess.run(command, stdout=file, check=True)
        polygon(*arguments, "--output", f"/dev/fd/{file.fileno()}")
    assert log.read_bytes() == b"earlier\n" + 2 * private.read_bytes()
