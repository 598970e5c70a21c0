"""Training, translation and preparation against other ways to do them, in one run.

    python benchmarks/speed.py [--mono en=train.en fr=train.fr --test en=test.en fr=test.fr]

Without files it makes its own text. It first trains each model for a few minutes, unless --models gives its folder.
It uses a GPU if there is one. For the figures of a processor without AVX-512, set ONEDNN_MAX_CPU_ISA=AVX2,
ATEN_CPU_CAPABILITY=avx2, MKL_ENABLE_INSTRUCTIONS=AVX2 and CT2_FORCE_CPU_ISA=AVX2, and pass --precisions fp32.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from itertools import cycle, islice
from pathlib import Path

import synthetic
import torch
from measuring import POLYGON, Measured, measure, row, table

from polygon_hf.cli import VERBS
from polygon_hf.text.reading import read_lines

GPU = torch.cuda.is_available()
HERE = Path(__file__).parent
SMALL = "--d_model 128 --encoder_layers 2 --decoder_layers 2 --ffn_dim 512 --dropout 0.1"
PAPER = "--d_model 512 --encoder_layers 6 --decoder_layers 6 --ffn_dim 2048 --dropout 0.1 --warm_start 1"
MODELS = {
    "small": f"{SMALL} --vocab_size 12000 --max_steps 400",
    "wide": f"{SMALL} --vocab_size 32000 --max_steps 400",
    "paper": f"{PAPER} --vocab_size 12000 --max_steps 400 --per_device_train_batch_size 32",
}


def work(name: str, checkout: Path | None = None, **options: object) -> Measured:
    """With `checkout`, the package is taken from there."""
    environment = os.environ | ({"PYTHONPATH": str(checkout)} if checkout else {})
    return measure(sys.executable, HERE / "workloads.py", name, json.dumps(options), env=environment)


def train_ours(
    args: argparse.Namespace, name: str, batch: int, checkout: Path | None = None, **more: object
) -> Measured:
    """The same work as the baselines: each sentence is back-translated, and another is denoised."""
    same_work = {"warm_start": "0", "denoising_weight": "1", "learning_rate": 1e-5, "muon": name != "paper"}
    given = {"init_from": args.models[name], "mono": args.mono, "per_device_train_batch_size": batch}
    return work("train_ours", checkout, steps=steps_of(name), dropout=0.1, **same_work, **given, **more)


def steps_of(model: str) -> int:
    return 16 if model == "paper" and not GPU else 64


def training(args: argparse.Namespace, folder: Path) -> None:
    table("Training", "Model", "Batch", "Precision", "Loop", "Sentences a second", "Ours against it", "Peak MiB")
    for name, model in args.models.items():
        batches = [64] if name != "paper" else [32, 256] if GPU else [32]
        for batch, precision in ((batch, precision) for batch in batches for precision in args.precisions):
            job = {"model": model, "mono": args.mono, "batch": batch, "steps": steps_of(name), "precision": precision}
            results = {loop: work("train_baseline", loop=loop, **job) for loop in args.loops}
            if args.against:  # which would only prepare for longer with a lexicon
                results[args.against.name] = train_ours(
                    args, name, batch, args.against, precision=precision, lexicon_init=False
                )
            ours = results["ours"] = train_ours(args, name, batch, precision=precision)
            for loop, measured in results.items():
                rate = measured.result["rate"]
                row(name, batch, precision, loop, rate, ours.result["rate"] / rate, measured.mebibytes)


def busy(args: argparse.Namespace, folder: Path) -> None:
    table("Beside a program that keeps one core busy", "Job", "One thread, a second", "Default", "Ratio", "Peak MiB")
    name, model = next(iter(args.models.items()))
    job = {"system": "Translator", "model": model, "precision": "auto", "test": args.test, "count": 1000}
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as other:
        try:
            jobs = {
                "Training": [train_ours(args, name, 64, threads=threads) for threads in (1, None)],
                "Translation": [work("translate", threads=threads, **job) for threads in (1, None)],
            }
        finally:
            other.kill()
    for label, (one, default) in jobs.items():
        rates = one.result["rate"], default.result["rate"]
        row(label, *rates, rates[1] / rates[0], default.mebibytes)


def exported(args: argparse.Namespace, name: str, folder: Path) -> Path:
    if not (folder / name).exists():
        measure(*POLYGON, "export", args.models[name], "--output_dir", folder / name)
    return folder / name


def translation(args: argparse.Namespace, folder: Path) -> None:
    columns = ("Sentences a second", "Against the best stock", "One sentence, ms", "BLEU", "Peak MiB")
    table("Translation, beam 4", "Model", "Sentences", "System", *columns)
    systems = [
        *(("stock", precision) for precision in args.precisions),
        ("CTranslate2", "int8"),
        *(("Translator", precision) for precision in (*args.precisions, "auto")),
        ("pipeline", "auto"),
    ]
    for name, model in args.models.items():
        count, results = 150 if name == "paper" and not GPU else 1000, {}
        for system, precision in systems:
            place = str(exported(args, name, folder)) if system == "CTranslate2" else model
            job = {"system": system, "model": place, "precision": precision, "test": args.test, "count": count}
            results[f"{system}, {precision}"] = work("translate", **job)
        stock = max(measured.result["rate"] for label, measured in results.items() if label.startswith("stock"))
        for label, measured in results.items():
            rate, one, bleu = (measured.result[key] for key in ("rate", "one", "bleu"))
            row(name, count, label, rate, rate / stock, one, bleu, measured.mebibytes)


def translate_file(args: argparse.Namespace, name: str, count: int, folder: Path) -> Measured:
    (source, path), (target, _) = (item.split("=", 1) for item in args.mono)
    (folder / "in").write_text("".join(line + "\n" for line in islice(cycle(read_lines(path)), count)), "utf-8")
    options = ["--src_lang", source, "--tgt_lang", target, "--input", folder / "in", "--output", folder / "out"]
    return measure(*POLYGON, "translate", args.models[name], *options)


def files(args: argparse.Namespace, folder: Path) -> None:
    columns = ("Seconds", "Peak MiB", "CTranslate2 in int8, seconds", "Peak MiB", "Ours against it")
    table("polygon translate, beam 4, start-up included", "Model", "Lines", *columns)
    for name in args.models:
        count, target = args.lines // (10 if name == "paper" and not GPU else 1), args.mono[1].partition("=")[0]
        ours, export = translate_file(args, name, count, folder), exported(args, name, folder)
        theirs = measure(sys.executable, HERE / "with_ctranslate2.py", export, target, folder / "in", folder / "out")
        row(
            name,
            f"{count:,}",
            ours.seconds,
            ours.mebibytes,
            theirs.seconds,
            theirs.mebibytes,
            theirs.seconds / ours.seconds,
        )


def commands(args: argparse.Namespace, folder: Path) -> None:
    table("Whole commands, start-up included", "Command", "Seconds", "Peak MiB")

    def show(label: str, measured: Measured) -> None:
        row(label, measured.seconds, measured.mebibytes)

    helps = [measure(*POLYGON, verb, "--help") for verb in VERBS]
    show("the slowest verb's --help", max(helps, key=lambda measured: measured.seconds))
    for name in args.models:
        show(f"translate, {name} model, one line", translate_file(args, name, 1, folder))
    name, model = next(iter(args.models.items()))
    show(f"evaluate, {name} model", measure(*POLYGON, "evaluate", model, "--test", *args.test))
    show("report", measure(*POLYGON, "report", *args.models.values(), "--output", folder / "report.html"))
    show(f"export, {name} model", measure(*POLYGON, "export", model, "--output_dir", folder / "export"))
    show(
        "check, with an empty cache", measure(*POLYGON, "check", "--mono", *args.mono, "--cache_dir", folder / "cache")
    )


def main() -> None:
    parts = {part.__name__: part for part in (training, busy, translation, files, commands)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--mono", nargs=2)
    parser.add_argument("--test", nargs=2)
    parser.add_argument("--models", nargs="+", default=list(MODELS), help="Of %(default)s; or NAME=RUN.")
    parser.add_argument("--precisions", nargs="+", default=["fp32", "bf16"])
    parser.add_argument("--loops", nargs="*", default=["stock", "lean"], help="The baselines of training.")
    parser.add_argument("--against", type=Path, help="A checkout of another version, to train with too.")
    parser.add_argument("--lines", type=int, default=10_000, help="Of the file to translate.")
    parser.add_argument("--only", nargs="+", choices=list(parts), default=list(parts))
    args = parser.parse_args()
    if bool(args.mono) != bool(args.test):
        parser.error("Give both --mono and --test, or neither.")
    with tempfile.TemporaryDirectory() as place:
        folder = Path(place)
        os.environ.setdefault("POLYGON_CACHE", str(folder / "shared-cache"))
        if not args.mono:
            args.mono, args.test = synthetic.languages(folder, 2, 50_000, 30_000, test=1000)
        args.models = dict(item.partition("=")[::2] for item in args.models)
        for name in [name for name, run in args.models.items() if not run]:
            run = args.models[name] = str(folder / f"{name}-run")
            measure(*POLYGON, "train", "--mono", *args.mono, "--output_dir", run, *MODELS[name].split())
        print(torch.cuda.get_device_name() if GPU else f"CPU, {torch.get_num_threads()} threads")
        for part in args.only:
            parts[part](args, folder)


if __name__ == "__main__":
    main()
