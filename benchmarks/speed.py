"""Training, translation and preparation against stock transformers and CTranslate2, in one run.

    python benchmarks/speed.py --mono en=train.en fr=train.fr --test en=test.en fr=test.fr

It first trains the two models, unless --small and --paper name finished runs. It uses a GPU if there is one.
"""

import argparse
import json
import sys
import tempfile
from itertools import islice
from pathlib import Path

import torch
from measuring import POLYGON, Measured, measure, row, table

from polygon_hf.cli import VERBS
from polygon_hf.text.reading import read_lines

GPU = torch.cuda.is_available()
VOCABULARY = ["--vocab_size", "12000"]
SMALL = [*VOCABULARY, "--d_model", "128", "--encoder_layers", "2", "--decoder_layers", "2", "--ffn_dim", "512"]
PAPER = [
    *VOCABULARY,
    "--d_model",
    "512",
    "--encoder_layers",
    "6",
    "--decoder_layers",
    "6",
    "--ffn_dim",
    "2048",
    "--muon",
    "false",
    "--learning_rate",
    "4e-4",
    "--warm_start",
    "1",
]


def work(name: str, **options: object) -> Measured:
    return measure(sys.executable, Path(__file__).with_name("workloads.py"), name, json.dumps(options))


def training(args: argparse.Namespace, models: dict[str, str], folder: Path) -> None:
    table("Training", "Model", "Batch", "Loop", "Sentences a second", "Against the best stock loop", "Peak MiB")
    cases = [("small", 64, 64), ("paper", 32, 64 if GPU else 16), *[("paper", 256, 32)] * GPU]
    for name, batch, steps in cases:
        results = {
            f"stock, {p}": work(
                "train_stock", model=models[name], mono=args.mono, batch=batch, steps=steps, precision=p
            )
            for p in ("fp32", "bf16")
        }
        best = max(measured.result["rate"] for measured in results.values())
        same_work = {
            "warm_start": "0",
            "denoising_weight": "1",
            "lexicon_init": False,
            "learning_rate": 1e-5,
            "dropout": 0.1,
            "muon": name == "small",
        }
        results["ours"] = work(
            "train_ours",
            init_from=models[name],
            mono=args.mono,
            per_device_train_batch_size=batch,
            steps=steps,
            **same_work,
        )
        for loop, measured in results.items():
            row(name, batch, loop, measured.result["rate"], measured.result["rate"] / best, measured.mebibytes)


def translation(args: argparse.Namespace, models: dict[str, str], folder: Path) -> None:
    columns = (
        "Sentences a second",
        "Against the best stock",
        "One sentence, ms",
        "Against the best stock",
        "BLEU",
        "Peak MiB",
    )
    table("Translation, beam 4", "Model", "Sentences", "System", *columns)
    systems = [
        ("stock", "fp32"),
        ("stock", "bf16"),
        ("CTranslate2", "int8"),
        ("Translator", "fp32"),
        ("Translator", "auto"),
        ("pipeline", "auto"),
    ]
    for name, model in models.items():
        count = 1000 if name == "small" or GPU else 150
        measure(*POLYGON, "export", model, "--output_dir", folder / name)
        results = {
            f"{system}, {precision}": work(
                "translate",
                system=system,
                model=str(folder / name) if system == "CTranslate2" else model,
                precision=precision,
                test=args.test,
                count=count,
            )
            for system, precision in systems
        }
        stock = [measured.result for label, measured in results.items() if label.startswith("stock")]
        rate, one = max(r["rate"] for r in stock), min(r["one"] for r in stock)
        for label, measured in results.items():
            r = measured.result
            row(
                name, count, label, r["rate"], r["rate"] / rate, r["one"], one / r["one"], r["bleu"], measured.mebibytes
            )


def commands(args: argparse.Namespace, models: dict[str, str], folder: Path) -> None:
    table("Whole commands, start-up included", "Command", "Seconds", "Peak MiB")

    def show(label: str, measured: Measured) -> None:
        row(label, measured.seconds, measured.mebibytes)

    show("--help", measure(*POLYGON, "--help"))
    show("an unknown verb", measure(*POLYGON, "nonsense", check=False))
    show(
        "the slowest verb's --help", max((measure(*POLYGON, verb, "--help") for verb in VERBS), key=lambda m: m.seconds)
    )
    (source, path), (target, _) = (item.split("=", 1) for item in args.mono)
    for name, model in models.items():
        for count in (1, args.large if name == "small" or GPU else args.large // 100):
            (folder / "in").write_text("".join(line + "\n" for line in islice(read_lines(path), count)), "utf-8")
            options = ["--src_lang", source, "--tgt_lang", target, "--input", folder / "in", "--output", folder / "out"]
            show(
                f"translate, {name} model, {count:,} line{'s' * (count > 1)}",
                measure(*POLYGON, "translate", model, *options),
            )
    show("evaluate, small model", measure(*POLYGON, "evaluate", models["small"], "--test", *args.test))
    show("report", measure(*POLYGON, "report", *models.values(), "--output", folder / "report.html"))
    show("export, paper model", measure(*POLYGON, "export", models["paper"], "--output_dir", folder / "export"))
    show("preparation, with an empty cache", work("prepare", mono=args.mono))


def main() -> None:
    parts = {part.__name__: part for part in (training, translation, commands)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--mono", nargs=2, required=True)
    parser.add_argument("--test", nargs=2, required=True)
    parser.add_argument("--small")
    parser.add_argument("--paper")
    parser.add_argument("--large", type=int, default=100_000, help="Lines in the large translation job.")
    parser.add_argument("--only", nargs="+", choices=list(parts), default=list(parts))
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder, models = Path(name), {"small": args.small, "paper": args.paper}
        for model, options in (("small", SMALL), ("paper", PAPER)):
            if not models[model]:
                models[model] = str(folder / f"{model}-run")
                measure(
                    *POLYGON,
                    "train",
                    "--mono",
                    *args.mono,
                    "--output_dir",
                    models[model],
                    "--max_minutes",
                    10,
                    *options,
                )
        print(torch.cuda.get_device_name() if GPU else f"CPU, {torch.get_num_threads()} threads")
        for part in args.only:
            parts[part](args, models, folder)


if __name__ == "__main__":
    main()
