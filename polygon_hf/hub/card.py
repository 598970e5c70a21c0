"""The model card, from the template and a run's record."""

import logging
import re
from importlib.resources import files
from pathlib import Path
from typing import Any

import yaml
from jinja2 import Environment, StrictUndefined

from polygon_hf.evaluation.caveats import caveats
from polygon_hf.evaluation.metrics import signatures
from polygon_hf.record import Record
from polygon_hf.storage import atomic, file_digest
from polygon_hf.text.languages import base_code
from polygon_hf.text.reading import read_lines

logger = logging.getLogger(__name__)

CARD = "README.md"
STAND_IN = "path/to/this/model"
RECIPE = [
    "preset",
    "d_model",
    "encoder_layers",
    "decoder_layers",
    "ffn_dim",
    "vocab_size",
    "dropout",
    "per_device_train_batch_size",
    "learning_rate",
    "muon",
    "warm_start",
    "denoising_weight",
    "trilingual_weight",
    "trilingual_form",
    "num_samples",
    "max_minutes",
    "seed",
]


def _text(value: object) -> str:
    """Keep a value from being read as Markdown or HTML."""
    return re.sub(r"([\\`*_\[\]<>|#&~])", r"\\\1", " ".join(str(value).split()))


def _metadata(record: Record, name: str) -> dict[str, Any]:
    bases = [base_code(code) for code in record.languages]
    metadata: dict[str, Any] = {
        "language": list(dict.fromkeys(bases)),
        "library_name": "transformers",
        "pipeline_tag": "translation",
        "tags": ["marian", "polygon-net", *([] if record.supervision else ["unsupervised-translation"])],
    }
    if bases != record.languages:
        metadata["language_bcp47"] = [code.replace("_", "-") for code in record.languages]
    results = [
        {
            "task": {"type": "translation", "name": f"Translation {direction.replace('>', ' to ')}"},
            "dataset": {
                "name": test_name,
                "type": re.sub(r"[^\w-]+", "-", test_name, flags=re.ASCII).strip("-").lower() or "custom",
                "config": direction.replace(">", "-"),
                "split": "test",
            },
            "metrics": [
                {
                    "type": metric,
                    "name": label,
                    "value": scores[metric],
                    "args": {"signature": scores[f"{metric}_signature"]},
                }
                for metric, label in (("bleu", "BLEU"), ("chrf", "chrF"))
            ],
        }
        for test_name, test in record.tests.items()
        for direction, scores in test.items()
    ]
    if results:
        metadata |= {"metrics": ["bleu", "chrf"], "model-index": [{"name": name, "results": results}]}
    return metadata


def render_card(record: Record, repo_id: str | None = None) -> str:
    environment = Environment(
        undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True, keep_trailing_newline=True
    )
    environment.filters["text"] = _text
    template = environment.from_string(files("polygon_hf.hub_cards").joinpath("template.md").read_text("utf-8"))
    name = repo_id.split("/")[-1] if repo_id else "polygon-" + "-".join(record.languages)
    settings = record.settings | record.chosen
    if "init_from" in record.data:
        settings.pop("vocab_size", None)  # the earlier model's tokenizer was kept, whatever the plan
    settings |= record.training.get("shape", {})
    unused = ("trilingual", "num_samples") if len(record.languages) < 3 else ()
    return template.render(
        metadata=yaml.safe_dump(_metadata(record, name), sort_keys=False, allow_unicode=True),
        name=name,
        model=repo_id or STAND_IN,
        run=record,
        caveats=caveats(record),
        signatures=signatures(*record.tests.values()),
        recipe={key: settings[key] for key in RECIPE if settings.get(key) is not None and not key.startswith(unused)},
    )


def _edited(folder: Path, record: Record) -> bool:
    return (folder / CARD).exists() and file_digest(folder / CARD) not in record.card.split()


def save_with_card(folder: Path, record: Record) -> None:
    """Store the record and its card. A README.md that the user wrote or edited is left alone."""
    if record.word_by_word_only:  # there is no model for a card to describe
        record.save(folder)
        return
    if _edited(folder, record):
        logger.warning("%s was edited, so it is kept as it is. Delete it to get a new one.", folder / CARD)
        record.save(folder)
        return
    with atomic(folder / CARD) as staged:
        staged.write_text(render_card(record), encoding="utf-8")
        # The record goes first and knows both cards, so a kill between the two files leaves neither looking edited.
        digests = [file_digest(path) for path in (staged, folder / CARD) if path.exists()]
        if not set(digests) <= set(record.card.split()):
            record.card = " ".join(digests)
        record.save(folder)


def card_to_upload(folder: Path, record: Record, repo_id: str) -> str:
    if _edited(folder, record):
        return "\n".join(read_lines(folder / CARD)).replace(STAND_IN, repo_id) + "\n"
    return render_card(record, repo_id)
