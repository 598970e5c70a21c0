"""Tests make their own text, use one thread, and can reach only a loopback Hub."""

import io
import os
import socket
import sys
import tempfile
from types import SimpleNamespace

import pytest
from filelock import FileLock

# The Hub's client reads these when it is imported.
_home = tempfile.TemporaryDirectory()
HUB_SOCKET = socket.create_server(("127.0.0.1", 0))
for _name in ("HF_TOKEN", "HF_HUB_OFFLINE", "HF_HUB_CACHE", "HF_TOKEN_PATH"):
    os.environ.pop(_name, None)
os.environ.update(
    HF_ENDPOINT=f"http://127.0.0.1:{HUB_SOCKET.getsockname()[1]}",
    HF_HOME=_home.name,
    HF_HUB_DISABLE_XET="1",
    HF_HUB_DISABLE_TELEMETRY="1",
    NO_PROXY="127.0.0.1",
    OMP_NUM_THREADS="1",
    TOKENIZERS_PARALLELISM="false",
    GLOO_SOCKET_IFNAME="lo",
)

TINY = ["--d_model", "32", "--ffn_dim", "64", "--encoder_layers", "1", "--decoder_layers", "1", "--use_cpu"]
TINY += ["--per_device_train_batch_size", "8", "--eval_steps", "0.5"]


@pytest.fixture(scope="session", autouse=True)
def shared(tmp_path_factory):
    """A folder that all test workers share."""
    base = tmp_path_factory.getbasetemp()
    folder = base.parent if "PYTEST_XDIST_WORKER" in os.environ else base
    os.environ["POLYGON_CACHE"] = str(folder / "cache")
    return folder


@pytest.fixture(scope="session", autouse=True)
def hub_server():
    from loopback_hub import Hub

    with Hub(HUB_SOCKET) as server:
        yield server


@pytest.fixture
def hub(hub_server, monkeypatch):
    from huggingface_hub import constants

    assert constants.ENDPOINT.startswith("http://127.0.0.1:")
    monkeypatch.setenv("HF_TOKEN", "hf_dummy")
    hub_server.failing = False
    return hub_server


@pytest.fixture(scope="session")
def text(tmp_path_factory):
    from polygon_hf.text import demo_corpus

    folder = tmp_path_factory.mktemp("text")
    mono, test = demo_corpus.write(folder, 1600, 60)
    lines = {code: (folder / f"test.{code}").read_text("utf-8").splitlines() for code in demo_corpus.LANGUAGES}
    return SimpleNamespace(folder=folder, mono=mono, test=test, lines=lines)


@pytest.fixture(scope="session")
def run(shared, text):
    """A finished run of English, French and German. Copy it before changing it."""
    from polygon_hf.cli import main

    folder = shared / "run"
    with FileLock(shared / "run.lock"):
        if not (folder / "README.md").exists():
            options = [
                "--max_steps",
                "400",
                "--d_model",
                "64",
                "--ffn_dim",
                "128",
                "--placeholder_rate",
                "0.2",
                "--fragment_rate",
                "0.25",
                "--keep_samples",
                "--use_cpu",
            ]
            assert (
                main(
                    ["train", "--mono", *text.mono[:3], "--test", *text.test[:3], "--output_dir", str(folder), *options]
                )
                == 0
            )
    return folder


@pytest.fixture
def polygon(capfd, monkeypatch):
    """Runs the command in this process. With `fails`, asserts a one-line error that holds that text."""
    from polygon_hf.cli import main

    def call(*arguments, stdin=b"", fails=None):
        capfd.readouterr()
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BufferedReader(io.BytesIO(stdin))))
        code = main([str(argument) for argument in arguments])
        out, err = capfd.readouterr()
        if fails is None:
            assert code == 0, err
        else:
            assert code == 2
            assert err.splitlines()[-1].startswith("polygon: error:")
            assert fails in err.splitlines()[-1]
        return SimpleNamespace(out=out, err=err)

    return call


@pytest.fixture
def tiny(text, tmp_path):
    """Arguments of a run that takes a second or two."""

    def arguments(*extra, languages=2, steps=12, name="run"):
        common = ["--mono", *text.mono[:languages], "--output_dir", tmp_path / name, "--max_steps", steps]
        return [str(argument) for argument in (*common, *TINY, *extra)]

    return arguments


def random_marian(vocabulary=30, width=16, seed=0, **config):
    """A stock model with random weights, sharp enough that its choices are not ties."""
    import torch
    from transformers import MarianConfig, MarianMTModel

    torch.manual_seed(seed)
    sizes = {
        f"{side}_{name}": n
        for side in ("encoder", "decoder")
        for name, n in (("layers", 2), ("ffn_dim", 32), ("attention_heads", 2))
    }
    fixed = {"pad_token_id": vocabulary - 1, "decoder_start_token_id": vocabulary - 1, "max_position_embeddings": 64}
    fixed |= {"activation_function": "relu", "scale_embedding": True, "dropout": 0.0, "init_std": 0.3}
    model = MarianMTModel(MarianConfig(vocab_size=vocabulary, d_model=width, **sizes | fixed | config)).eval()
    with torch.no_grad():
        for name, parameter in model.named_parameters():
            if parameter.ndim == 1:
                parameter += 0.1 * torch.randn_like(parameter)
            if name.endswith(("shared.weight", "embed_tokens.weight")):
                parameter[-1] = 0
        model.final_logits_bias[0, 0], model.final_logits_bias[0, -1] = 1.0, -1e4
    return model


def stock_log_probs(model, source, target):
    """[target tokens, vocabulary] from the stock forward pass."""
    import torch

    return model(input_ids=torch.tensor([source]), labels=torch.tensor([target])).logits[0].log_softmax(-1)


def stock_log_prob(model, source, target):
    return stock_log_probs(model, source, target)[range(len(target)), target].sum()
