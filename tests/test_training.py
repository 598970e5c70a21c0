"""Whole runs: they learn, refuse bad input, and survive what goes wrong."""

import signal
from pathlib import Path

import pytest
import torch
from running import At, same_weights, trainer_of, weights
from transformers import MarianMTModel

from polygon_hf import PolygonError, PolygonTrainingArguments, Translator
from polygon_hf.cli.configuration import training_settings
from polygon_hf.evaluation.round_trip import round_trip
from polygon_hf.model.search import Strategy
from polygon_hf.record import Record, mean_score
from polygon_hf.runs import folder
from polygon_hf.runs.presets import PRESETS
from polygon_hf.training import checkpoints
from polygon_hf.training.selection import Selection

ROOT = Path(__file__).parent.parent


def test_a_run_learns_every_direction(run):
    record = Record.load(run)
    assert len(record.test) == 6 and mean_score(record.test) > 70
    assert all(scores["bleu"] > scores["word_by_word"]["bleu"] + 10 for scores in record.test.values())
    logged = {key for entry in record.history for key in entry}
    assert logged >= {"warm_start", "back_translation", "denoising", "edge/en/fr", "eval_round_trip"}


def test_the_trilingual_term_changes_the_updates(polygon, tiny, tmp_path):
    for name, weight in (("off", "0"), ("on", "0.5"), ("again", "0.5")):
        polygon("train", *tiny("--trilingual_form", "anchored", "--trilingual_weight", weight, languages=4, name=name))
    assert same_weights(tmp_path / "on", tmp_path / "again") and not same_weights(tmp_path / "on", tmp_path / "off")


@pytest.mark.parametrize(
    "extra, message",
    [
        (["--mono", "de=missing.txt"], "No such file or folder: missing.txt"),
        (["--mono", "de={tmp}/empty"], "is empty"),
        (["--mono", "German={tmp}/empty"], "unknown language code German"),
        (["--mono", "{tmp}/empty"], "LANGUAGE=PATH"),
        (["--mono", "de={text}/train.en"], "same text"),
        (["--mono", *(f"a{a}{b}=x" for a in "abcdefgh" for b in "abcdefgh")], "The limit is 50"),
        (["--test", "en={text}/test.en", "es={text}/test.es"], "unknown language code es"),
        (["--parallel", "en={text}/test.en", "fr={text}/train.fr"], "has 1,600"),
        (
            ["--dev", "en={text}/test.en", "fr={text}/test.fr", "--test", "en={text}/test.en", "fr={text}/test.fr"],
            "same text",
        ),
        (["--max_minute", "3"], "Did you mean --max_minutes?"),
        (["--preset", "lample"], "Did you mean lample2018"),
        (["--dropout", "20"], "between 0 and 0.9"),
        (["--denoising_weight", "0,5"], "give a number"),
        (["--push_to_hub"], "not logged in"),
        (["--gradient_accumulation_steps", "0"], "between 1 and"),
        (["--embedding_init", "mapped"], "needs --lexicon vectors"),
        (["--load_best_model_at_end"], "--load_best_model_at_end is not supported"),
        (["--save_only_model"], "--save_only_model is not supported"),
        (["--gradient_checkpointing"], "--gradient_checkpointing is not supported"),
        (["--torch_compile_backend", "eager"], "--torch_compile_backend is not supported"),
        (["--save_strategy", "epoch"], "Use steps or no"),
        (["--hub_strategy", "checkpoint"], "Use every_save or end"),
        (["--report_to", "tensorbord"], "unknown or not installed"),
        (["--lr_scheduler_type", "cosine_with_min_lr"], "cannot be used"),
        (["--optim", "sgd"], "only with --muon false"),
        (["--optim", "adamw_bnb_8bit", "--no_muon"], "cannot be used"),
        (["--max_minutes", "0.05"], "left no time"),
    ],
)
def test_bad_input_is_refused_before_anything_is_written(polygon, tiny, text, tmp_path, extra, message):
    (tmp_path / "empty").touch()
    polygon("train", *tiny(*(item.format(tmp=tmp_path, text=text.folder) for item in extra)), fails=message)
    assert not (tmp_path / "run").exists()


def test_a_folder_holds_one_run(polygon, tiny, text, tmp_path):
    polygon("train", *tiny(languages=1), fails="two or more languages")
    trainer_of(tiny("--seed", 7)).run.close()  # it made nothing, so it is not in the way
    lock = folder.claim(tmp_path / "run")
    polygon("train", *tiny(), fails="Another run is using")
    lock.release()
    polygon("train", *tiny())
    before = {path: path.read_bytes() for path in (tmp_path / "run").iterdir()}
    assert "already finished" in polygon("train", *tiny()).err
    polygon("train", *tiny("--seed", 1), fails="seed was 42, now 1")
    polygon("train", *tiny("--mono", f"fr={text.folder}/test.fr"), fails="the fr data differs")
    assert before == {path: path.read_bytes() for path in (tmp_path / "run").iterdir()}
    (tmp_path / "README.md").write_text("mine")
    polygon("train", *tiny(name="."), fails="already holds README.md")


def test_config_files(tmp_path):
    path = tmp_path / "c.yaml"
    content = "preset: lample2018b\r\nmono:\r\n\tno: C:\\text\\a b.txt\r\n\tsv: [b, c]\r\n"
    content += "learning_rate: 6e-4\r\nmuon: True\r\nwarm_start: 0:1,0.5:0\r\nseed: 1\r\n"
    path.write_text(content, "utf-16", newline="")
    args = PolygonTrainingArguments(**training_settings(["--config", str(path), "--seed", "2", "--output_dir", "x"]))
    assert args.mono == ["no=C:\\text\\a b.txt", "sv=b", "sv=c"]
    assert (args.learning_rate, args.muon, args.warm_start, args.seed, args.d_model) == (
        6e-4,
        True,
        "0:1,0.5:0",
        2,
        512,
    )
    for content, message in {
        "max_minute: 3": "Did you mean max_minutes",
        "seed: 1\nseed: 2": "line 2: seed is set twice",
        "seed: !!python/object/apply:os.getpid []\ndropout: 0,1": "invalid float",
        "- a": "option: value",
    }.items():
        path.write_text(content)
        with pytest.raises(PolygonError, match=message):
            training_settings(["--config", str(path)])
    for recipe in (ROOT / "recipes" / "configs").glob("*.yaml"):
        assert PolygonTrainingArguments(**training_settings(["--config", str(recipe), "--output_dir", "x"])).mono


@pytest.mark.parametrize(
    "number, extra",
    [(signal.SIGTERM, []), (signal.SIGINT, ["--preset", "lample2018a", "--gradient_accumulation_steps", 2])],
)
def test_a_signal_saves_and_the_same_command_ends_with_the_same_weights(polygon, tiny, tmp_path, number, extra):
    polygon("train", *tiny(*extra, languages=3, steps=40, name="unbroken"))
    for step in (7, 26):
        with pytest.raises(SystemExit, match=str(128 + number)):
            trainer_of(tiny(*extra, languages=3, steps=40), At(step, lambda _: signal.raise_signal(number))).train()
        assert [path.name for path in checkpoints.checkpoints(tmp_path / "run")] == [f"checkpoint-{step + 1}"]
    assert "Resuming" in polygon("train", *tiny(*extra, languages=3, steps=40)).err
    assert same_weights(tmp_path / "run", tmp_path / "unbroken")


def test_a_full_disk_leaves_the_last_checkpoint(polygon, tiny, tmp_path, monkeypatch):
    def full(_, path):
        Path(path).write_bytes(b"half")
        raise OSError(28, "No space left on device")

    arguments = tiny("--save_steps", 4)
    with pytest.raises(PolygonError, match="disk full"):
        trainer_of(arguments, At(5, lambda _: monkeypatch.setattr(checkpoints, "save_file", full))).train()
    assert [path.name for path in (tmp_path / "run").glob("*checkpoint*")] == ["checkpoint-4"]
    monkeypatch.undo()
    polygon("train", *arguments)
    polygon("train", *tiny(name="unbroken"))
    assert same_weights(tmp_path / "run", tmp_path / "unbroken")


def test_gradients_that_are_not_finite_never_reach_the_weights(tiny, tmp_path):
    hooks = []

    def poison(model):
        hooks.append(model.model.decoder.layers[0].fc1.weight.register_hook(lambda gradient: gradient * torch.nan))

    trainer_of(tiny(), At(3, poison), At(5, lambda _: hooks[0].remove())).train()
    assert all(tensor.isfinite().all() for tensor in weights(tmp_path / "run").values())
    with pytest.raises(PolygonError, match="not finite for 20 steps"):
        trainer_of(tiny(steps=40, name="bad"), At(3, poison)).train()
    assert all(tensor.isfinite().all() for tensor in weights(checkpoints.checkpoints(tmp_path / "bad")[-1]).values())


def test_a_collapse_stops_the_run_and_keeps_the_last_good_weights(polygon, tiny, text, run, tmp_path):
    def deafen(model):
        for layer in model.model.decoder.layers:
            layer.encoder_attn.out_proj.weight.data.zero_()

    arguments = ["--mono", *text.mono[:3], "--init_from", str(run), "--output_dir", str(tmp_path / "run"), "--use_cpu"]
    trainer_of([*arguments, "--max_steps", "30", "--eval_steps", "2", "--learning_rate", "1e-5"], At(2, deafen)).train()
    record = Record.load(tmp_path / "run")
    assert (record.training["steps"], record.check["step"]) == (6, 2)
    assert (
        "weights of step 2 were kept" in record.notes[0]
        and record.notes[0] in (tmp_path / "run" / "README.md").read_text()
    )
    assert weights(tmp_path / "run")["model.decoder.layers.0.encoder_attn.out_proj.weight"].any()


def test_copying_does_not_win_the_round_trip_and_dev_overrules_it(text):
    held_out = {code: text.lines[code] for code in ("en", "fr")}
    known = {line: code for code, lines in held_out.items() for line in lines}

    def guess(sentences):
        return [known[sentence] for sentence in sentences]

    copying = round_trip(lambda sentences, *_: sentences, held_out, guess)
    perfect = round_trip(lambda _, __, target: held_out[target], held_out, guess)
    assert (copying.bleu, copying.copy_rate, copying.guarded, perfect.guarded) == pytest.approx((100, 1, 0, 100))
    for checks, kept in (([{}, {}], 0), ([{"dev_bleu": 1}, {"dev_bleu": 2}], 1)):
        selection = Selection()
        for step, (check, trip) in enumerate(zip(checks, (perfect, copying), strict=True)):
            selection.consider(torch.nn.Linear(1, 1), check | {"step": step, "progress": 0.5}, trip)
        assert selection.check["step"] == kept


def test_the_schedule_is_fitted_to_the_clock(tiny, tmp_path, monkeypatch):
    from polygon_hf.training import pacing

    trainer = trainer_of(tiny("--max_minutes", 10, steps=10_000))
    clock = type("Clock", (), {"time": lambda: trainer.pacing.started + 60 + 10 * trainer.state.global_step})
    monkeypatch.setattr(pacing, "time", clock)
    trainer.train()
    rates = [entry["learning_rate"] for entry in Record.load(tmp_path / "run").history if "learning_rate" in entry]
    assert 30 < trainer.state.global_step <= 54 and rates[-1] < 0.1 * max(rates)


def test_a_language_is_added_to_a_finished_model(polygon, text, run, tmp_path):
    arguments = [
        "train",
        "--init_from",
        run,
        "--output_dir",
        tmp_path,
        "--max_steps",
        200,
        "--test",
        *text.test,
        "--use_cpu",
    ]
    polygon(*arguments, "--mono", text.mono[0], text.mono[3], fails="give text for fr, de too")
    polygon(*arguments, "--mono", *text.mono)
    old, new = Record.load(run), Record.load(tmp_path)
    assert mean_score({name: new.test[name] for name in old.test}) > mean_score(old.test) - 3
    assert new.test["es>en"]["bleu"] > new.test["es>en"]["word_by_word"]["bleu"] + 10
    table, card = weights(tmp_path)["model.shared.weight"], (tmp_path / "README.md").read_text("utf-8")
    assert not table[-1].any() and f"| `vocab_size` | {len(table)} |" in card
    assert "200 steps" in card and "- 400 steps" in card


def test_parallel_text_alone_and_beside_other_resources(polygon, tiny, text, tmp_path):
    supervised = ["--parallel", *text.test[:2], "--parallel", *text.test[2:], "--test", *text.test[:2]]
    polygon("train", *supervised, "--output_dir", tmp_path / "alone", "--max_steps", 60, "--use_cpu")
    record = Record.load(tmp_path / "alone")
    assert mean_score(record.test) > 60  # it has learnt its own training text
    assert "back_translation" not in record.history[-3] and len(record.corpora) == 2
    (tmp_path / "words").write_text("dog,chien\n")
    polygon(
        "train",
        *tiny(
            "--parallel", *text.test[:2], "--word_list", f"en-fr={tmp_path}/words", "--per_device_train_batch_size", 32
        ),
    )
    assert {"parallel", "word_list", "back_translation"} <= {
        key for e in Record.load(tmp_path / "run").history for key in e
    }
    assert "monolingual text alone" not in (tmp_path / "run" / "README.md").read_text()


@pytest.mark.parametrize("precision", ["bf16", "fp16", "fp32"])
@pytest.mark.parametrize("form", ["anchored", "paper"])
def test_every_objective_in_each_precision_with_accumulation(tiny, text, precision, form):
    extra = [
        "--precision",
        precision,
        "--gradient_accumulation_steps",
        2,
        "--trilingual_form",
        form,
        "--trilingual_weight",
        1e-4,
    ]
    trainer = trainer_of(
        tiny(*extra, "--adversarial_weight", 1, "--parallel", *text.test[:2], "--eval_steps", 0, languages=3, steps=6)
    )
    trainer.train()
    logged = {key for entry in trainer.state.log_history for key in entry}
    assert logged >= {"warm_start", "back_translation", "denoising", "trilingual", "adversarial", "parallel"}
    assert all(0 < entry["grad_norm"] < 1e4 for entry in trainer.state.log_history if "grad_norm" in entry)


def test_fixed_encoder_embeddings_stay_fixed(tiny, tmp_path):
    trainer = trainer_of(tiny("--preset", "artetxe2018", "--embedding_init", "mapped"))
    before = trainer.model.model.encoder.embed_tokens.weight.clone()
    trainer.train()
    saved = weights(tmp_path / "run")
    assert torch.equal(saved["model.encoder.embed_tokens.weight"], before)
    assert not torch.equal(trainer.model.lm_head.weight, before)
    assert trainer.model.lm_head.weight is trainer.model.model.decoder.embed_tokens.weight
    ours = Translator(tmp_path / "run", "cpu", "fp32")
    source = [ours.codec.tag("fr"), *ours.codec.encode(["The man."])[0]]
    ((found,),) = ours.engine.generate([source], [20], Strategy())
    stock = MarianMTModel.from_pretrained(tmp_path / "run")
    greedy = stock.generate(torch.tensor([source]), num_beams=1, max_new_tokens=20)[0, 1:].tolist()
    assert found.tokens[:10] == greedy[:10]


def test_tables_run_every_preset_and_resume(polygon, tiny, text, tmp_path):
    arguments = ["tables", *tiny("--test", *text.test[:3], "--eval_steps", 0, languages=3, steps=4)]
    first = polygon(*arguments, "--tables", 2, 3).out
    whole = polygon(*arguments)
    assert "already finished" in whole.err and first.strip() in whole.out
    rows = [
        line.split("|")[1].strip()
        for line in (tmp_path / "run" / "tables.md").read_text().splitlines()
        if line.startswith("|")
    ]
    assert set(rows) >= {*PRESETS, "bilingual", "one model", "en, fr, de", "K = 1", "K = 5"}
    polygon(*arguments, "--tables", 3)
    assert (tmp_path / "run" / "tables.md").read_text().strip() == whole.out.strip()
    one, five = (tmp_path / "run" / f"polygon_en_fr_de{k}_anchored" for k in ("", "_k5"))
    assert not same_weights(one, five)
    assert "\\* |" in whole.out  # word by word is far from a model of four steps
