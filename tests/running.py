"""What the tests of whole runs share."""

import signal

import pytest
import torch
from safetensors.torch import load_file
from transformers import TrainerCallback

from polygon_hf import PolygonTrainer, PolygonTrainingArguments
from polygon_hf.cli.configuration import training_settings


def trainer_of(arguments, *callbacks):
    return PolygonTrainer(PolygonTrainingArguments(**training_settings(arguments)), list(callbacks))


def weights(run):
    return load_file(run / "model.safetensors")


def same_weights(first, second):
    return all(torch.equal(tensor, weights(second)[name]) for name, tensor in weights(first).items())


class At(TrainerCallback):
    def __init__(self, step, action):
        self.step, self.action = step, action

    def on_step_begin(self, args, state, control, model, **_):
        if state.global_step == self.step:
            self.action(model)


def pause(arguments, step):
    """Stop the run by SIGTERM, with a checkpoint of `step`."""
    with pytest.raises(SystemExit, match="143"):
        trainer_of(arguments, At(step - 1, lambda _: signal.raise_signal(signal.SIGTERM))).train()
