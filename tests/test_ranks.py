"""Two processes on the loopback interface."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import TINY
from ranks_program import free_port
from running import same_weights

from polygon_hf.record import Record
from polygon_hf.text import demo_corpus

PROGRAM = Path(__file__).with_name("ranks_program.py")
CONFIGS = Path(__file__).parent.parent / "recipes" / "accelerate"


@pytest.fixture
def shared_run(tmp_path):
    mono, test = demo_corpus.write(tmp_path, 80, 5, ("en", "fr", "de"))
    options = ["--mono", *mono, "--test", *test[:2], *TINY, "--max_steps", 6, "--eval_steps", 0, "--save_steps", 0]
    options += ["--threads", 1, "--gradient_accumulation_steps", 2, "--adversarial_weight", 1, "--precision", "fp32"]
    options += ["--max_length", 24, "--lexicon_size", 40, "--cache_dir", tmp_path / "cache"]
    return lambda name: list(map(str, [*options, "--output_dir", tmp_path / name]))


def test_two_nodes_agree_stop_together_and_resume(shared_run, tmp_path):
    jobs = [(shared_run("unbroken"), 0), (shared_run("run"), signal.SIGTERM), (shared_run("run"), 0)]
    environment = os.environ | {"NODES": json.dumps(jobs)}
    done = subprocess.run([sys.executable, PROGRAM], env=environment, capture_output=True, text=True)
    assert done.stdout.endswith("[[0, 0], [143, 143], [0, 0]]\n"), done.stdout + done.stderr
    assert done.stderr.count("Saved at step 3.") == 2
    assert same_weights(tmp_path / "run", tmp_path / "unbroken")
    assert Record.load(tmp_path / "run").test["en>fr"]["sentences"] == 5


def launch(config, nodes, arguments):
    common = [sys.executable, "-m", "accelerate.commands.launch", "--config_file", CONFIGS / config]
    common += ["--num_processes", 2, "--num_machines", nodes]
    common += ["--main_process_ip", "127.0.0.1", "--main_process_port", free_port()]
    commands = [[*common, "--machine_rank", rank, PROGRAM, *arguments] for rank in range(nodes)]
    processes = [subprocess.Popen(list(map(str, command))) for command in commands]
    try:
        return [process.wait(240) for process in processes]
    finally:
        for process in processes:
            process.terminate()


def test_the_accelerate_configs_for_one_machine_and_for_two_give_the_same_weights(shared_run, tmp_path):
    assert launch("multi_gpu.yaml", 1, shared_run("one")) == [0]
    assert launch("multi_node.yaml", 2, shared_run("two")) == [0, 0]
    assert same_weights(tmp_path / "one", tmp_path / "two")
