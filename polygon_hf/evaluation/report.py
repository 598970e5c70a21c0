"""One self-contained HTML page about one or more runs."""

from base64 import b64encode
from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path

from jinja2 import Environment, StrictUndefined
from matplotlib.colors import to_hex

from polygon_hf.errors import PolygonError
from polygon_hf.evaluation import charts
from polygon_hf.evaluation.caveats import caveats, standing
from polygon_hf.evaluation.edges import edge_histories
from polygon_hf.evaluation.metrics import signatures
from polygon_hf.record import Record, mean_score
from polygon_hf.storage import write_text

CHECKS = {
    "eval_round_trip": "Round-trip BLEU (no references; not a test score)",
    "eval_dev_bleu": "BLEU on --dev (picked the checkpoint; not a test score)",
    "eval_copy_rate": "Share of outputs that copy the source",
    "eval_wrong_language_rate": "Share of outputs in the wrong language",
}
NOT_LOSSES = {"loss", "grad_norm", "learning_rate", "epoch", "step", "progress", "minutes"}


def _losses(record: Record) -> dict[str, str]:
    """Titles by name. A record of format 1 has no titles, so its losses go by their names."""
    logged = (name for entry in record.history if "loss" in entry for name in entry if name not in NOT_LOSSES)
    return record.labels or {name: name.replace("_", " ").capitalize() for name in logged}


def write_report(runs: Sequence[Path], output: Path, samples: bool = False) -> None:
    """The page shows sentences of the runs' text only with `samples`."""
    if output.is_dir() or (output.exists() and output.suffix.lower() not in (".html", ".htm")):
        raise PolygonError(f"--output {output} exists and is not an HTML page.")
    records = [Record.load(run) for run in runs]
    if samples and not any(record.samples for record in records):
        raise PolygonError("--samples needs a run that was trained with --keep_samples.")
    names = [run.resolve().name for run in runs]
    if len(set(names)) < len(names):
        names = ["/".join(run.resolve().parts[-2:]) for run in runs]
    colours = {i: to_hex(f"C{i}") for i in range(len(runs))}
    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    environment.filters |= {
        "picture": lambda svg: "data:image/svg+xml;base64," + b64encode(svg).decode(),
        "standing": standing,
        "mean": mean_score,
        "signatures": signatures,
    }
    template = environment.from_string(files(__package__).joinpath("report.html").read_text("utf-8"))
    shown = [
        {
            "name": name,
            "colour": colours[i],
            "polygon": charts.polygon(record.languages, record.test),
            "edges": (edges := edge_histories(record)),
            "strengths": charts.strengths(edges),
            "caveats": caveats(record),
            **vars(record),
            "samples": record.samples if samples else [],
        }
        for i, (name, record) in enumerate(zip(names, records, strict=True))
    ]
    titles = {name: title for record in records for name, title in _losses(record).items()}
    titles = {"loss": "Total loss"} | titles | CHECKS
    curves = {title: svg for key, title in titles.items() if (svg := charts.curve(records, key, colours))}
    write_text(output.resolve(), template.render(runs=shown, shades=charts.PALE, curves=curves))
