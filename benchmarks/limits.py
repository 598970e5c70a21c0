"""Requests past each limit, sent to a server on this machine whose memory is capped. Linux only.

python benchmarks/limits.py RUN
"""

import argparse
import io
import time
import zipfile
from collections.abc import Iterator
from typing import Any

import psutil
import requests
from measuring import row, table
from serving import server

from polygon_hf.serving import MAX_CHARACTERS, MAX_UPLOAD

HEADROOM = 300 << 20  # bytes that the server may take, beyond what it has after one translation


def bomb(declared: int | None = None) -> bytes:
    """A DOCX file that unpacks to a gigabyte, and may claim to be smaller."""
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED, compresslevel=1) as package:
        with package.open("[Content_Types].xml", "w") as part:
            for _ in range(1000):
                part.write(b" " * 1_000_000)
        package.filelist[0].file_size = declared or package.filelist[0].file_size
    return file.getvalue()


def cases(pair: dict[str, str]) -> Iterator[tuple[str, str, dict[str, Any]]]:
    as_json = {"headers": {"Content-Type": "application/json"}}
    yield "A text past the limit", "translate", {"json": pair | {"q": "a " * MAX_CHARACTERS}}
    yield "A body of 50 MB", "translate", {"data": bytes(50_000_000), **as_json}
    yield "The same, with no length", "translate", {"data": (bytes(1_000_000) for _ in range(50)), **as_json}
    yield "JSON, 1,000,000 deep", "translate", {"data": "[" * 1_000_000, **as_json}
    laughs = "".join(f'<!ENTITY a{i + 1} "{f"&a{i};" * 10}">' for i in range(9))
    for label, name, content in (
        ("An upload past the limit", "a.txt", bytes(MAX_UPLOAD + 1)),
        ("HTML, 1,000,000 deep", "a.html", "<div>" * 1_000_000),
        ("HTML, 1,000,000 unclosed tags", "a.html", "<a " * 1_000_000),
        ("HTML, 4,000,000 tags", "a.html", "<br>" * 4_000_000),
        ("Markdown, 400,000 deep", "a.md", ">" * 400_000),
        ("Markdown, 120,000 stars deep", "a.md", "*" * 240_000 + "a" + "*" * 240_000),
        ("Markdown, 4,000,000 marks", "a.md", "*a* " * 2_000_000),
        ("XLIFF, 1,000,000 deep", "a.xlf", "<xliff>" * 1_000_000),
        ("XLIFF with nested entities", "a.xlf", f'<!DOCTYPE x [<!ENTITY a0 "ha">{laughs}]><xliff>&a9;</xliff>'),
        ("DOCX that unpacks to 1 GB", "a.docx", bomb()),
        ("The same, claiming 1 kB", "a.docx", bomb(1000)),
    ):
        yield label, "translate_file", {"data": pair, "files": {"file": (name, content)}}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run")
    with server(parser.parse_args().run) as (url, process):
        source, target, *_ = (language["code"] for language in requests.get(f"{url}/languages").json())
        pair = {"source": source, "target": target}

        def answers() -> bool:
            return requests.post(f"{url}/translate", json=pair | {"q": "A dog runs."}).ok

        answers()
        process.rlimit(psutil.RLIMIT_DATA, (process.memory_info().data + HEADROOM,) * 2)
        table(f"With {HEADROOM >> 20} MiB to spare", "Request", "Status", "Seconds", "Lives on", "Message")
        for label, path, options in cases(pair):
            start = time.perf_counter()
            answer = requests.post(f"{url}/{path}", timeout=60, **options)
            row(label, answer.status_code, time.perf_counter() - start, answers(), answer.json().get("error"))


if __name__ == "__main__":
    main()
