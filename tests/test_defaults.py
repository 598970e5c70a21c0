"""Parts that every run has by default, each on its own: the automatic settings, Muon and triangles."""

import copy
import csv
from random import Random
from types import SimpleNamespace

import torch
from running import trainer_of

from polygon_hf.training.optimizer import ITERATIONS, MOMENTUM, UPDATE_SIZE, Muon


def test_automatic_settings_follow_the_text_and_the_limits(text, tmp_path):
    def chosen(*extra):
        options = ["--mono", *text.mono[:2], "--output_dir", tmp_path, "--embedding_init", "random", "--use_cpu"]
        trainer = trainer_of(list(map(str, [*options, *extra])))
        trainer.run.close()
        return trainer.args

    sentences = 2 * (1600 - 80)  # less those held out
    once, often = (chosen("--num_train_epochs", n, "--per_device_train_batch_size", 10) for n in (1, 50))
    assert (once.max_steps, often.max_steps) == (sentences / 10, 50 * sentences / 10)
    assert once.dropout < often.dropout
    assert chosen("--max_minutes", 100_000).d_model == once.d_model  # time alone buys no size on so little text
    wide = chosen("--d_model", 256, "--dropout", 0.3)
    assert (wide.d_model, wide.dropout) == (256, 0.3) and wide.learning_rate < once.learning_rate


def test_muon_steps_as_torchs_own_optimisers_do():
    torch.manual_seed(0)
    ours = torch.nn.Module()
    ours.stack, ours.table = torch.nn.Module(), torch.nn.Embedding(9, 8)
    ours.stack.layers = torch.nn.ModuleList(torch.nn.Linear(*shape) for shape in ((8, 24), (24, 8), (8, 24)))
    theirs, start, rate, decay = copy.deepcopy(ours), copy.deepcopy(ours), 0.01, 2.0
    args = SimpleNamespace(learning_rate=rate, adam_beta1=0.9, adam_beta2=0.98, adam_epsilon=1e-8, weight_decay=decay)
    scale = UPDATE_SIZE / 0.2  # torch's updates have a root mean square of 0.2
    matrices, biases = ([getattr(layer, name) for layer in theirs.stack.layers] for name in ("weight", "bias"))
    optimisers = [
        Muon(ours, args, torch.float32),
        torch.optim.Muon(
            matrices, rate * scale, decay / scale, MOMENTUM, ns_steps=ITERATIONS, adjust_lr_fn="match_rms_adamw"
        ),
        torch.optim.AdamW(theirs.table.parameters(), rate, (0.9, 0.98), weight_decay=decay),
        torch.optim.AdamW(biases, rate, (0.9, 0.98), weight_decay=0),
    ]
    for _ in range(3):
        for a, b in zip(ours.parameters(), theirs.parameters(), strict=True):
            a.grad = torch.randn_like(a)
            b.grad = a.grad.clone()
        for optimiser in optimisers:
            optimiser.step()
    for a, b, first in zip(ours.parameters(), theirs.parameters(), start.parameters(), strict=True):
        assert (a - b).norm() < 0.03 * (b - first).norm()  # torch orthogonalises in bfloat16


def test_triangles_find_a_pair_that_only_a_third_language_links(polygon, tmp_path):
    """Words come in random order, so the texts say nothing. Word lists link en to fr, and fr to de."""
    random, words = Random(0), {}
    for code, letters in (("en", "abcdefgh"), ("fr", "ijklmnop"), ("de", "qrstuvwx")):
        words[code] = random.sample([a + b + c for a in letters for b in letters for c in letters], 30)
        (tmp_path / code).write_text("".join(" ".join(random.choices(words[code], k=6)) + "\n" for _ in range(300)))
    options = ["--mono", *(f"{code}={tmp_path / code}" for code in words), "--word_list"]
    for a, b in (("en", "fr"), ("fr", "de")):
        (tmp_path / f"{a}-{b}").write_text("".join(f"{x}\t{y}\n" for x, y in zip(words[a], words[b], strict=True)))
        options.append(f"{a}-{b}={tmp_path}/{a}-{b}")
    right = {}
    for triangles in ("true", "false"):
        polygon("lexicon", *options, "--triangles", triangles, "--output_dir", tmp_path / triangles)
        rows = csv.reader((tmp_path / triangles / "en-de.tsv").read_text().splitlines(), delimiter="\t")
        right[triangles] = len({(row[0], row[1]) for row in rows} & set(zip(words["en"], words["de"], strict=True)))
    assert right["false"] <= 3 < 6 <= right["true"], right  # of 30, where chance gives 1
