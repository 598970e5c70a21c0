"""The `polygon` command. A verb's module imports nothing heavy until it runs."""

import io
import logging
import os
import sys
import warnings
from collections.abc import Sequence
from importlib import import_module

from polygon_hf import __version__
from polygon_hf.errors import PolygonError, suggest

VERBS = {
    "train": "Train one model for every direction, from monolingual text.",
    "check": "Say whether your text can work, and how long to train on it.",
    "translate": "Translate a file or standard input, line for line.",
    "serve": "Serve a model to colleagues: one web page, and the API of LibreTranslate.",
    "evaluate": "Score every direction with BLEU and chrF.",
    "demo": "Train and score a model on synthetic text. Needs no files or network.",
    "lexicon": "Write the word lexicons that monolingual text gives.",
    "report": "Write one HTML page about one or more runs.",
    "push": "Upload a model and its card to the Hugging Face Hub.",
    "export": "Convert a model for CTranslate2.",
    "tables": "Run the paper's tables on your own text.",
    "cache": "Show or clear the prepared data, which holds copies of your text.",
}


class _AboveTheBar(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        from tqdm import tqdm

        tqdm.write(record.getMessage(), file=sys.stderr)


def _set_up_output() -> None:
    os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # messages only: translations are written as UTF-8
    if not sys.warnoptions:
        warnings.simplefilter("ignore")
        warnings.filterwarnings("default", module=r"torch\.cuda")  # such as that a driver is too old for the GPU
    logger = logging.getLogger("polygon_hf")
    logger.handlers, logger.propagate = [_AboveTheBar()], False
    logger.setLevel(logging.INFO if os.environ.get("RANK", "0") == "0" else logging.ERROR)


def main(arguments: Sequence[str] | None = None) -> int:
    verb, *rest = (sys.argv[1:] if arguments is None else arguments) or ["--help"]
    if verb in ("-h", "--help", "--version"):
        listed = "\n".join(f"  {name:<10} {text}" for name, text in VERBS.items())
        print(__version__ if verb == "--version" else f"usage: polygon VERB [--help]\n\n{listed}")
        return 0
    _set_up_output()
    try:
        if verb not in VERBS:
            raise PolygonError(f"Unknown verb {verb}.{suggest(verb, VERBS)} See polygon --help.")
        import_module(f"{__name__}.{verb}").main(rest)
    except BrokenPipeError:  # as in `polygon translate | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (PolygonError, OSError) as error:
        print("polygon: error:", *str(error).split(), file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
    return 0
