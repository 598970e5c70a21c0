"""Writes files.tar.xz. Run it with release 0.1.0 (commit ee2a3c9) installed, and never with a later one."""

import contextlib
import json
import signal
import tarfile
import tempfile
from pathlib import Path

from transformers import TrainerCallback

from polygon_hf import PolygonTrainer, PolygonTrainingArguments, Translator
from polygon_hf.cli import main
from polygon_hf.text import demo_corpus

SETTINGS = {
    "mono": ["en=train.en", "fr=train.fr"],
    "test": ["en=test.en", "fr=test.fr"],
    "d_model": 8,
    "ffn_dim": 8,
    "encoder_layers": 1,
    "decoder_layers": 1,
    "vocab_size": 100,
    "lexicon_size": 30,
    "per_device_train_batch_size": 4,
    "embedding_init": "random",
    "precision": "fp32",
    "max_steps": 16,
    "eval_steps": 4,
    "use_cpu": True,
}


class Pause(TrainerCallback):
    def on_step_begin(self, args, state, control, **_):
        if state.global_step == 6:
            signal.raise_signal(signal.SIGTERM)


archive = Path(__file__).resolve().with_name("files.tar.xz")
with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryDirectory() as cache, contextlib.chdir(folder):
    demo_corpus.write(Path(), 60, 5, ("en", "fr"))
    Path("settings.json").write_text(json.dumps(SETTINGS))
    for name, callbacks in (("finished", []), ("paused", [Pause()])):
        with contextlib.suppress(SystemExit):
            PolygonTrainer(PolygonTrainingArguments(**SETTINGS, output_dir=name, cache_dir=cache), callbacks).train()
    main(["lexicon", "--mono", *SETTINGS["mono"], "--lexicon_size=30", "--output_dir=lexicon", "--cache_dir", cache])
    main(["export", "finished", "--output_dir=export", "--quantization=float32"])
    lines = Path("test.en").read_text("utf-8").splitlines()
    translations = Translator("finished", "cpu", "fp32").translate(lines, "en", "fr", num_beams=1)
    Path("translations.json").write_text(json.dumps(translations))
    with tarfile.open(archive, "w:xz") as tar:
        tar.add(".", filter=lambda entry: entry.replace(uid=0, gid=0, uname="", gname="", deep=False))
