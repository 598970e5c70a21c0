"""Runs a command and reports its time and peak memory."""

import contextlib
import json
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass

import psutil

POLYGON = [sys.executable, "-m", "polygon_hf"]


@dataclass
class Measured:
    seconds: float
    mebibytes: float  # peak resident memory of the process tree, less mapped files
    code: int
    out: str
    err: str

    @property
    def result(self) -> dict:
        return json.loads(self.out.splitlines()[-1])


def measure(*command: object, check: bool = True, **options: object) -> Measured:
    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as err:
        start, peak = time.perf_counter(), 0
        process = psutil.Popen(list(map(str, command)), stdout=out, stderr=err, **options)
        family, looks = [process], 0
        while process.poll() is None:
            with contextlib.suppress(psutil.Error):
                if (looks := looks + 1) % 40 == 0:
                    family = [process, *process.children(recursive=True)]
                peak = max(peak, sum(m.rss - getattr(m, "shared", 0) for m in (p.memory_info() for p in family)))
            time.sleep(0.005 if looks < 100 else 0.05)
        seconds = time.perf_counter() - start
        out.seek(0)
        err.seek(0)
        measured = Measured(seconds, peak / 2**20, process.returncode, out.read(), err.read())
    if check and measured.code:
        sys.stderr.write(measured.err)
        raise subprocess.CalledProcessError(measured.code, command)
    return measured


def row(*cells: object) -> None:
    shown = (
        f"{cell:,.0f}"
        if isinstance(cell, float) and cell >= 100
        else f"{cell:.2f}"
        if isinstance(cell, float)
        else str(cell)
        for cell in cells
    )
    print("|", " | ".join(shown), "|", flush=True)


def table(title: str, *columns: str) -> None:
    print(f"\n{title}\n")
    row(*columns)
    row(*["---"] * len(columns))
