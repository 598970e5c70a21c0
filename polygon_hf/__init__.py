"""Unsupervised machine translation with Polygon-Net. Importing this makes pipeline("translation") work."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from wrapt import register_post_import_hook

from polygon_hf.errors import PolygonError

if TYPE_CHECKING:
    from polygon_hf.inference.translator import Translator
    from polygon_hf.runs.arguments import PolygonTrainingArguments
    from polygon_hf.runs.workflow import PolygonTrainer

__version__ = "0.1.0"
__all__ = ["PolygonError", "PolygonTrainer", "PolygonTrainingArguments", "Translator"]

_HOMES = {
    "PolygonTrainer": "runs.workflow",
    "PolygonTrainingArguments": "runs.arguments",
    "Translator": "inference.translator",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


register_post_import_hook(lambda _: import_module(f"{__name__}.inference.pipeline"), "transformers.pipelines")
