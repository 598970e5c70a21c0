"""Export to CTranslate2."""

import shutil
from pathlib import Path

from polygon_hf.errors import PolygonError
from polygon_hf.model.loading import load_model, locate
from polygon_hf.storage import atomic, write_json
from polygon_hf.text import tokenizer


def export(model: str | Path, output_dir: Path, quantization: str) -> None:
    try:
        from ctranslate2.converters import TransformersConverter
    except ImportError:
        raise PolygonError("Export needs CTranslate2: pip install ctranslate2") from None
    if output_dir.exists() and (output_dir.is_file() or any(output_dir.iterdir())):
        raise PolygonError(f"{output_dir} is not empty. Choose another --output_dir.")
    folder = locate(model)
    languages = list(load_model(folder).codec.languages)  # refuses foreign and newer models
    with atomic(output_dir.resolve()) as staged:
        TransformersConverter(str(folder)).convert(str(staged), quantization=quantization)
        shutil.copyfile(folder / tokenizer.FILE, staged / tokenizer.FILE)
        write_json(staged / "export.json", {"languages": languages, "quantization": quantization})
