"""Signals and a full disk at each stage of a short run. `scale.py` runs these."""

import contextlib
import json
import multiprocessing
import os
import shutil
import signal
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from random import Random

from measuring import row, table

from polygon_hf.cli import main
from polygon_hf.text import demo_corpus

STEPS, SAVE_STEPS, TRIALS = 8, 3, 3
STAGES = ("preparation", "training", "last checkpoint", "last check", "saving the model", "scoring")


class Trial:
    """One run, which may be started several times. It notes each stage and step in a file as it comes to it."""

    def __init__(self, folder: Path, disk: Path | None = None) -> None:
        self.place = Path(tempfile.mkdtemp(dir=folder))
        self.run = (disk or self.place) / "run"
        (self.place / "events").touch()
        mono, test = demo_corpus.write(self.place, 100, 10, ("en", "fr"))
        options = ["--mono", *mono, "--test", *test, "--output_dir", self.run, "--cache_dir", self.place / "cache"]
        options += ["--max_steps", STEPS, "--save_steps", SAVE_STEPS, "--eval_steps", 0, "--max_length", 32]
        options += ["--d_model", 32, "--ffn_dim", 64, "--per_device_train_batch_size", 8, "--threads", 1]
        self.arguments = ["train", *map(str, options), "--lexicon_size", "40", "--embedding_init", "random"]

    def start(self, on_stage: Callable[[str], None] = lambda _: None) -> multiprocessing.Process:
        """The child is forked after the imports, so that no signal is wasted on those."""
        import polygon_hf.runs.workflow  # noqa: F401

        process = multiprocessing.get_context("fork").Process(target=self._train, args=(on_stage,))
        process.start()
        return process

    def _train(self, on_stage: Callable[[str], None]) -> None:
        from polygon_hf.runs.workflow import PolygonTrainer
        from polygon_hf.training.pacing import Pacing

        def note(event: str | int | None) -> None:
            if event:
                with (self.place / "events").open("a") as file:
                    print(json.dumps([event, time.time()]), file=file)
                on_stage(str(event))

        def watch(owner: type, name: str, event: Callable[..., str | int | None]) -> None:
            original = getattr(owner, name)
            setattr(owner, name, lambda *args, **kwargs: note(event(*args)) or original(*args, **kwargs))

        watch(Pacing, "on_step_end", lambda _, __, state, *___: state.global_step)
        methods = ("take_steps", "_save_last_step", "_measure", "_save_finished_model", "_score")
        for stage, name in zip(STAGES[1:], methods, strict=True):
            watch(PolygonTrainer, name, lambda *_, stage=stage: stage)
        sys.stdout = sys.stderr = (self.place / "output").open("w", buffering=1)
        note(STAGES[0])
        code = main(self.arguments)
        note("end")
        sys.exit(code)

    def finish(self, on_stage: Callable[[str], None] = lambda _: None) -> int | None:
        process = self.start(on_stage)
        process.join()
        return process.exitcode

    def events(self) -> list[tuple[str | int, float]]:
        return [tuple(json.loads(line)) for line in (self.place / "events").read_text().split("\n")[:-1]]

    def stages(self) -> dict[str, float]:
        return {event: moment for event, moment in self.events() if isinstance(event, str)}

    def steps(self) -> list[int]:
        return [event for event, _ in self.events() if isinstance(event, int)]

    def result(self) -> tuple[bytes, dict]:
        scores = json.loads((self.run / "polygon.json").read_bytes())["test"]
        return (self.run / "model.safetensors").read_bytes(), scores


def kills(folder: Path) -> None:
    unbroken, random = Trial(folder), Random(0)
    assert unbroken.finish() == 0
    moments = list(unbroken.stages().values())
    spans = {stage: end - start for stage, start, end in zip(STAGES, moments, moments[1:], strict=False)}
    columns = ("Runs", "Same weights and scores", "Steps taken again", "Of those, from before a checkpoint")
    table("A signal at a random moment of each stage, then the same command", "Signal", "During", *columns)
    for number in (signal.SIGTERM, signal.SIGKILL):
        for stage in STAGES:
            counts: Counter[str] = Counter()
            while counts["runs"] < TRIALS:
                trial = Trial(folder)
                process = trial.start()
                while stage not in trial.stages():
                    assert process.is_alive() or stage in trial.stages()
                    time.sleep(0.002)
                time.sleep(random.uniform(0, spans[stage]))
                os.kill(process.pid, signal.SIGSTOP)  # so that the stage cannot change before the signal
                reached = list(trial.stages())[-1]
                os.kill(process.pid, number if reached == stage else signal.SIGKILL)
                os.kill(process.pid, signal.SIGCONT)
                process.join()
                if reached != stage:
                    continue
                before = trial.steps()
                saved = max((int(path.name.split("-")[1]) for path in trial.run.glob("checkpoint-*")), default=0)
                same = trial.finish() == 0 and trial.result() == unbroken.result()
                again = [step for step in trial.steps()[len(before) :] if step in before]
                counts.update(runs=1, same=same, again=len(again), lost=sum(step <= saved for step in again))
            row(number.name, stage, *(counts[name] for name in ("runs", "same", "again", "lost")))


def disk(folder: Path) -> None:
    """Fills the file system that holds $SMALL_DISK, which is refused unless it is small."""
    small = Path(os.environ.get("SMALL_DISK", folder))
    if shutil.disk_usage(small).total > 64 << 20:
        print("\nTo fill a disk, set SMALL_DISK to a folder on a file system of 64 MiB or less.")
        return
    unbroken = Trial(folder)
    assert unbroken.finish() == 0
    columns = ("Exit code", "One-line error", "Steps taken again", "Same weights and scores")
    table("The disk fills, then room is made and the same command runs", "From", *columns)
    for stage in ("preparation", "4", *STAGES[2:]):
        with tempfile.TemporaryDirectory(dir=small) as name:
            trial, filler = Trial(folder, Path(name)), Path(name) / "filler"

            def fill(event: str, stage: str = stage, filler: Path = filler) -> None:
                with contextlib.suppress(OSError), filler.open("ab", buffering=0) as file:
                    while event == stage:
                        file.write(bytes(4096))

            code, output = trial.finish(fill), (trial.place / "output").read_text()
            clear = "Traceback" not in output and output.splitlines()[-1].startswith("polygon: error:")
            filler.unlink()
            same = trial.finish() == 0 and trial.result() == unbroken.result()
            row(f"step {stage}" if stage.isdigit() else stage, code, clear, len(trial.steps()) - STEPS, same)
