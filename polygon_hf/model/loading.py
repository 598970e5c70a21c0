"""Opens a model folder or Hub id without importing transformers, and without running any of its code."""

import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor

from polygon_hf.errors import PolygonError
from polygon_hf.model.device import resolve_precision
from polygon_hf.model.linear import has_int8
from polygon_hf.model.weights import Weights
from polygon_hf.storage import FORMAT_KEY, check_format
from polygon_hf.text.tokenizer import Codec

WEIGHTS = "model.safetensors"
FILES = ["config.json", WEIGHTS, "tokenizer.json", "tokenizer_config.json", "generation_config.json"]
FEWEST_FOR_AUTO_INT8 = 1 << 19  # weights of the output layer. A smaller model is no quicker in int8.


@dataclass
class StoredModel:
    config: dict[str, Any]
    state: dict[str, Tensor]
    codec: Codec

    @classmethod
    def of(cls, model: Any, codec: Codec) -> Self:
        """A view of a MarianMTModel in memory."""
        return cls(vars(model.config), model.state_dict(), codec)

    @torch.no_grad()
    def weights(self, device: torch.device, precision: str) -> Weights:
        """For decoding. With int8, what is not rounded has the precision that `auto` gives to training."""
        if precision == "int8" and not has_int8(device):
            raise PolygonError("int8 needs an x86 CPU. Use another precision.")
        large = len(self.codec) * self.config["d_model"] >= FEWEST_FOR_AUTO_INT8
        int8 = precision == "int8" or (precision == "auto" and large and has_int8(device))
        state = {name: tensor.to(device) for name, tensor in self.state.items()}
        return Weights(state, self.config, resolve_precision("auto" if int8 else precision, device), int8=int8)


def locate(model: str | Path) -> Path:
    """The folder of a model, which is downloaded if `model` is an id on the Hub."""
    folder = Path(model).expanduser()
    if not folder.exists():
        if not re.fullmatch(r"\w[\w.-]*/[\w.-]+", str(model)) or folder.parent.exists():
            raise PolygonError(f"No such model folder: {model}")
        from huggingface_hub import snapshot_download

        try:
            folder = Path(snapshot_download(str(model), allow_patterns=FILES))
        except Exception as error:  # the client raises the errors of whichever HTTP library it uses
            raise PolygonError(f"{model} is not a folder or a model on the Hub ({type(error).__name__}).") from None
    for name in FILES[:3]:
        if not (folder / name).is_file():
            hint = (
                " If its training was stopped, run the same command again." if any(folder.glob("checkpoint-*")) else ""
            )
            raise PolygonError(f"{model} is not a finished model: it has no {name}.{hint}")
    return folder


def load_model(model: str | Path) -> StoredModel:
    folder = locate(model)
    try:
        config = json.loads((folder / "config.json").read_bytes())
        state = load_file(folder / WEIGHTS)
    except (ValueError, SafetensorError) as error:
        raise PolygonError(f"The model in {model} is damaged: {error}") from None
    check_format(config.get(FORMAT_KEY), f"The model {model}")
    if "model.decoder.embed_tokens.weight" not in state and "lm_head.weight" in state:
        state["model.decoder.embed_tokens.weight"] = state["lm_head.weight"]
    try:
        return StoredModel(config, state, Codec.load(folder))
    except Exception as error:  # tokenizers raises plain exceptions
        raise PolygonError(f"The tokenizer in {model} is damaged: {error}") from None
