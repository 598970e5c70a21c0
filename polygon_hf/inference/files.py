"""Writes the files that make a folder a model."""

import shutil
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from polygon_hf.model.loading import FILES, WEIGHTS
from polygon_hf.storage import publish
from polygon_hf.text.tokenizer import Codec

PIPELINE_FILE = "translation_pipeline.py"
MODEL_FILES = [PIPELINE_FILE, *reversed(FILES)]  # config.json, which marks a model, is last


def write_model(folder: Path, model: Any, codec: Codec) -> None:
    """Save a MarianMTModel with its tokenizer, and a pipeline for users who lack this package."""
    # Under the key "translation", everyone would need trust_remote_code.
    pipeline = {"impl": "translation_pipeline.StockTranslationPipeline", "pt": ["AutoModelForSeq2SeqLM"]}
    model.config.custom_pipelines = {"polygon-translation": pipeline}
    model.config.use_cache = True
    folder.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=folder, prefix=".", suffix=".partial") as name:
        staged = Path(name)
        model.save_pretrained(staged)
        codec.save(staged)
        shutil.copyfile(Path(__file__).with_name(PIPELINE_FILE), staged / PIPELINE_FILE)
        shutil.copymode(staged / PIPELINE_FILE, staged / WEIGHTS)  # safetensors ignores the umask
        for file in MODEL_FILES:
            publish(staged / file, folder / file)
