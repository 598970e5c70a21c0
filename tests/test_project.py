"""The project as a whole: its layers, its installs, its recipe and its manual."""

import ast
import gzip
import importlib.util
import os
import re
import shlex
import shutil
import site
import subprocess
import sys
import threading
import venv
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import pytest
from conftest import TINY

from polygon_hf.cli import VERBS
from polygon_hf.record import Record

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"), key=lambda page: page.stem != "training")]
LAYERS = [
    "errors",
    "storage",
    "settings",
    "record",
    "documents",
    "text",
    "model",
    "bootstrap",
    "inference",
    "evaluation",
    "hub",
    "training",
    "runs",
    "serving",
    "cli",
]


def imported(source, package):
    """The dotted names that a module of `package` imports, in any form."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{module}.{alias.name}" for alias in node.names)


def upward(source, layer):
    ours = [name.split(".")[1] for name in imported(source, f"polygon_hf.{layer}") if name.startswith("polygon_hf.")]
    return [name for name in ours if name not in ("__version__", *LAYERS[: LAYERS.index(layer) + 1])]


def test_imports_run_downwards():
    for line in ("import polygon_hf.cli", "from polygon_hf import cli", "from ..cli import main"):
        assert upward(line, "text") == ["cli"]
    for path in (ROOT / "polygon_hf").rglob("*.py"):
        top = path.relative_to(ROOT / "polygon_hf").parts[0]
        if top not in ("__init__.py", "__main__.py"):
            assert top.removesuffix(".py") in LAYERS, f"{top} has no place among the layers"
            assert upward(path.read_text("utf-8"), top.removesuffix(".py")) == [], path


def test_help_imports_nothing_heavy():
    program = f"""
import contextlib, sys
from polygon_hf.cli import main
for verb in {[*VERBS, "--help", "nonsense"]}:
    with contextlib.suppress(SystemExit):
        main([verb, "--help"])
assert not {{"torch", "transformers", "numpy"}} & set(sys.modules)
"""
    shown = subprocess.run([sys.executable, "-c", program], check=True, capture_output=True, text=True).stdout
    assert all(f"usage: polygon {verb}" in shown for verb in VERBS)


@pytest.mark.parametrize("route", ["wheel", "git"])
def test_an_install_outside_the_checkout_runs_the_demo(tmp_path, route):
    """The new environment borrows this one's dependencies, but not its copy of the package."""
    source, environment = tmp_path / "source", tmp_path / "environment"
    for name in ("polygon_hf", "hub_cards"):
        shutil.copytree(ROOT / name, source / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("setup.cfg", "pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, source)
    run = partial(subprocess.run, check=True, cwd=tmp_path, stdout=subprocess.PIPE, text=True)
    if route == "wheel":
        run([sys.executable, "-m", "build", "--no-isolation", source])
        (target,) = source.glob("dist/*.whl")
    else:
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.org", "-c", "commit.gpgsign=false"]
        for command in (["init", "-q"], ["add", "."], [*identity, "commit", "-qm", "test"]):
            run(["git", "-C", source, *command])
        target = f"git+{source.as_uri()}"
    venv.create(environment, symlinks=True)
    (packages,) = environment.glob("lib/*/site-packages")
    (packages / "borrowed.pth").write_text("\n".join(site.getsitepackages()))
    python = environment / "bin" / "python"
    run(
        [
            python,
            "-m",
            "pip",
            "install",
            "--no-deps",
            "--no-index",
            "--no-build-isolation",
            "--ignore-installed",
            target,
        ]
    )
    shutil.rmtree(source)
    assert str(packages) in run([python, "-c", "import polygon_hf; print(polygon_hf.__file__)"]).stdout
    small = ["--max_steps", "10", "--lexicon_size", "40", "--triangles", "false", *TINY]
    shown = run([environment / "bin" / "polygon", "demo", "--output_dir", "run", *small]).stdout
    assert "synthetic" in shown and "es -> de" in shown and "Unseen sentences" in shown
    run([environment / "bin" / "polygon", "report", "run"])


def test_the_multi30k_recipe_downloads_splits_and_trains(tmp_path, text):
    specification = importlib.util.spec_from_file_location("multi30k", ROOT / "recipes" / "multi30k.py")
    specification.loader.exec_module(recipe := importlib.util.module_from_spec(specification))
    for code in ("en", "fr", "de"):
        numbered = "".join(f"{line} {i}\n" for i, line in enumerate(text.lines[code]))
        for part in ("train", "val", "test_2016_flickr"):
            (tmp_path / f"{part}.{code}.gz").write_bytes(gzip.compress(numbered.encode()))
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        places = ["--source", f"http://127.0.0.1:{server.server_port}", "--data_dir", str(tmp_path / "data")]
        assert recipe.main([*places, "--output_dir", str(tmp_path / "run"), "--max_steps", "4", *TINY]) == 0
        for languages in (["fr", "de"], ["en", "cs"]):  # parallel halves; a file that is not there
            with pytest.raises(SystemExit, match="2"):
                recipe.main([*places, "--languages", *languages])
        server.shutdown()
    en, fr = (
        re.findall(r"\d+", (tmp_path / "data" / "halves" / f"train.{c}").read_text("utf-8")) for c in ("en", "fr")
    )
    assert len(en) == 30 and sorted(map(int, en + fr)) == list(range(60))
    assert list(Record.load(tmp_path / "run").test) == ["en>fr", "fr>en"]
    recipe.prepare(str(tmp_path), tmp_path / "again", "halves", ["en"])
    assert re.findall(r"\d+", (tmp_path / "again" / "halves" / "train.en").read_text("utf-8")) == en


def test_the_manuals_commands_run(polygon, hub, text, tmp_path, monkeypatch):
    """Every `bash` and `python` block, in order, with training cut short. `sh` blocks need more than a test has."""
    monkeypatch.chdir(tmp_path)
    for code in text.lines:
        shutil.copy(text.folder / f"train.{code}", f"{code}.txt")
        for name in (f"test.{code}", f"pairs.{code}"):
            shutil.copy(text.folder / f"test.{code}", name)
    shutil.copy("test.en", "letter.txt")
    Path("words.tsv").write_text("man\thomme\n")
    count = 0
    for page in PAGES:
        for kind, block in re.findall(r"```(bash|python|yaml)\n(.*?)```", page.read_text("utf-8"), re.S):
            count += 1
            if kind == "yaml":
                Path("run.yaml").write_text(block)
            elif kind == "python":
                exec(block.replace("max_minutes=10", "max_steps=4, d_model=32"), {})
            for line in block.replace("\\\n", "").splitlines() if kind == "bash" else ():
                stdin, _, command = line.rpartition(" | ")
                program, verb, *rest = shlex.split(command, comments=True)
                short = ["--max_steps", "4", *TINY]
                if program == "accelerate":
                    command = [sys.executable, "-m", "accelerate.commands.launch", ROOT / rest[0], *rest[1:], *short]
                    subprocess.run(command, check=True, env=os.environ)
                else:
                    assert program == "polygon"
                    polygon(verb, *rest, *short * (verb in ("train", "tables")), stdin=stdin[6:-1].encode())
    assert count > 10


def test_the_manual_links_only_to_what_exists():
    for page in PAGES:
        content = page.read_text("utf-8")
        assert all((page.parent / link).exists() for link in re.findall(r"\]\((?!http)([^)#]+)", content)), page
        for path in re.findall(r"`((?:\w+/)+\w+\.py)`", content):
            assert (ROOT / path).exists() or (ROOT / "polygon_hf" / path).exists(), path
