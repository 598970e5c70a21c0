"""Memory, kills, a full disk, the time limit, ranks, many languages and refusals, on generated text and the CPU.

    python benchmarks/scale.py [memory] [kills] [disk] [limit] [ranks] [languages] [lexicons] [refusals]

It needs about 4 GB of disk, and uses only the loopback interface.
"""

import json
import os
import resource
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from random import Random

import psutil
import synthetic
from interruptions import disk, kills
from measuring import POLYGON, measure, row, table

from polygon_hf.text import demo_corpus

os.environ.update(CUDA_VISIBLE_DEVICES="", GLOO_SOCKET_IFNAME="lo")
WORKLOADS = Path(__file__).with_name("workloads.py")


def generate(folder: Path, languages: int, sentences: int, words: int) -> list[str]:
    return synthetic.languages(folder, languages, sentences, words)[0]


def memory(folder: Path) -> None:
    table("Preparation and 200 steps, two languages", "Sentences a language", "Seconds", "Peak MiB")
    for sentences in (1_000_000, 10_000_000):
        mono, places = (
            generate(folder, 2, sentences, 50_000),
            ["--output_dir", folder / f"run{sentences}", "--cache_dir", folder / "cache"],
        )
        measured = measure(*POLYGON, "train", "--mono", *mono, "--max_steps", 200, *places)
        row(f"{sentences:,}", measured.seconds, measured.mebibytes)


def limit(folder: Path) -> None:
    mono, test = demo_corpus.write(folder, 4000, 1000, ("en", "fr", "de"))
    places = ["--output_dir", folder / "run", "--cache_dir", folder / "cache"]
    measured = measure(*POLYGON, "train", "--mono", *mono, "--test", *test, "--max_minutes", 2, *places)
    record = json.loads((folder / "run" / "polygon.json").read_bytes())
    table("--max_minutes 2, with three languages and an empty cache", "Seconds", "Steps", "Test lines scored")
    row(measured.seconds, record["training"]["steps"], sum(s["sentences"] for s in record["test"].values()))


def steps(mono: list[str], folder: Path, **settings: object) -> list[str]:
    """A command that times steps of the 192-wide model, after the warm start."""
    fixed = {
        "mono": mono,
        "cache_dir": str(folder / "cache"),
        "output_dir": tempfile.mkdtemp(dir=folder),
        "warm_start": "0",
    }
    fixed |= {"d_model": 192, "encoder_layers": 3, "decoder_layers": 2, "ffn_dim": 512, "dropout": 0.1}
    return [sys.executable, str(WORKLOADS), "train_ours", json.dumps(fixed | settings)]


def two_ranks(command: list[str]) -> list[subprocess.Popen]:
    """With no launcher, which would itself end the surviving rank."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        common = {
            "MASTER_ADDR": "127.0.0.1",
            "MASTER_PORT": str(probe.getsockname()[1]),
            "WORLD_SIZE": "2",
            "LOCAL_WORLD_SIZE": "2",
            "OMP_NUM_THREADS": "1",
        }
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL, "text": True}
    return [
        psutil.Popen(command, env=os.environ | common | {"RANK": rank, "LOCAL_RANK": rank}, **pipes) for rank in "01"
    ]


def ranks(folder: Path) -> None:
    mono = generate(folder, 2, 10_000, 3000)
    settings = {
        "threads": 1,
        "steps": 48,
        "per_device_train_batch_size": 128,
        "embedding_init": "random",
        "lexicon_init": False,
    }
    one = measure(*steps(mono, folder, **settings), env=os.environ | {"OMP_NUM_THREADS": "1"}).result["rate"]
    outputs = [process.communicate()[0] for process in two_ranks(steps(mono, folder, **settings))]
    two = json.loads(outputs[0].splitlines()[-1])["rate"]
    first, second = two_ranks(
        steps(mono, folder, **settings | {"steps": 5000, "save_steps": 4, "output_dir": str(folder / "killed")})
    )
    while first.poll() is None and not any(folder.glob("killed/checkpoint-*")):
        time.sleep(0.1)
    second.kill()
    began = time.perf_counter()
    try:
        code = first.wait(120)
    finally:
        if first.is_running():
            first.kill()
    table(
        "Processes of one thread",
        "One, sentences a second",
        "Two",
        "Ratio",
        "Seconds from killing one to the other's exit",
        "Its exit code",
    )
    row(one, two, two / one, time.perf_counter() - began, code)


def languages(folder: Path) -> None:
    table("Languages of 5,000 sentences, with default objectives", "Languages", "Seconds a step", "Peak MiB")
    for count in (3, 10):
        settings = {"steps": 48, "warm_start": "0.5", "lexicon_size": 400}
        measured = measure(*steps(generate(folder, count, 5000, 1500), folder, **settings))
        row(count, f"{measured.result['step']:.3f}", measured.mebibytes)


def lexicons(folder: Path) -> None:
    table("polygon lexicon, 7,000 sentences a language", "Languages", "Seconds", "Peak MiB")
    for count in (4, 20):
        places = ["--output_dir", folder / f"lexicon{count}", "--cache_dir", folder / f"cache{count}"]
        measured = measure(*POLYGON, "lexicon", "--mono", *generate(folder, count, 7000, 5000), *places)
        row(count, measured.seconds, measured.mebibytes)


def refusals(folder: Path) -> None:
    def cap() -> None:
        resource.setrlimit(resource.RLIMIT_AS, (2 << 30, 2 << 30))

    table("Refusals, with address space capped at 2 GiB", "1 GB file", "Seconds", "Message")
    good = generate(folder, 1, 1000, 100)
    for name, megabyte in (("one-line", b"word " * 200_000), ("binary", Random(0).randbytes(1_000_000))):
        with (folder / name).open("wb") as file:
            file.writelines([megabyte] * 1000)
        options = ["--mono", f"en={name}", *good, "--output_dir", "run", "--cache_dir", "cache"]
        measured = measure(*POLYGON, "train", *options, check=False, preexec_fn=cap, cwd=folder)
        row(name, measured.seconds, measured.err.splitlines()[-1])
        (folder / name).unlink()


if __name__ == "__main__":
    parts = {part.__name__: part for part in (memory, kills, disk, limit, ranks, languages, lexicons, refusals)}
    if set(sys.argv[1:]) - set(parts):
        sys.exit(__doc__)
    for part in sys.argv[1:] or parts:
        with tempfile.TemporaryDirectory() as name:
            parts[part](Path(name))
