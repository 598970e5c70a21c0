"""fastText vectors, trained here or read from a .vec file."""

import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import fasttext
import numpy as np

from polygon_hf.errors import PolygonError
from polygon_hf.text.reading import read_lines
from polygon_hf.text.tokenizer import Codec
from polygon_hf.text.words import normalise

WIDTH = 96
TOKEN_BUDGET = 3_000_000  # tokens read in all epochs together
MAX_EPOCHS = 8


class Vectors(NamedTuple):
    words: list[str]
    matrix: np.ndarray  # [words, width]


def train_fasttext(lines: Iterable[Sequence[str]], seed: int) -> Vectors:
    """Skip-gram vectors of units that hold no spaces. One thread, since only that is reproducible."""
    kept, count = [], 0
    for units in lines:
        kept.append(" ".join(units))
        if (count := count + len(units) + 1) >= TOKEN_BUDGET // 2:
            break
    np.random.default_rng(seed).shuffle(kept)
    with tempfile.TemporaryDirectory() as folder:
        text = Path(folder) / "text"
        text.write_text("\n".join(kept) + "\n", encoding="utf-8")
        epochs = max(1, min(MAX_EPOCHS, TOKEN_BUDGET // count))
        model = fasttext.train_unsupervised(
            str(text),
            dim=WIDTH,
            epoch=epochs,
            ws=4,
            lr=0.1,
            t=1e-3,
            minCount=1,
            minn=3,
            maxn=5,
            bucket=100_000,
            thread=1,
            verbose=0,
        )
    words = [word for word in model.words if word != fasttext.EOS]
    return Vectors(words, np.stack([model.get_word_vector(word) for word in words]))


def joint_embeddings(samples: Sequence[Sequence[str]], codec: Codec, seed: int) -> np.ndarray:
    """[vocabulary, WIDTH]: one fastText model over the tokens of all languages. Unseen tokens are zero."""
    names = [""] * len(codec)
    for token, i in codec.vocab.items():
        names[i] = "".join(c if c > " " else chr(0x2400 + ord(c)) for c in token)
    longest = max(map(len, samples))
    turns = ([s for sample in samples for s in sample[start : start + 500]] for start in range(0, longest, 500))
    words, matrix = train_fasttext(([names[i] for i in ids[:-1]] for turn in turns for ids in codec.encode(turn)), seed)
    table, index = np.zeros((len(codec), WIDTH), np.float32), {name: i for i, name in enumerate(names)}
    table[[index[word] for word in words]] = matrix - matrix.mean(0)
    return table


def read_vec(path: Path, limit: int, encoding: str) -> Vectors:
    """The first `limit` words of a word2vec, fastText or GloVe text file, in lower case."""
    rows: dict[str, np.ndarray] = {}
    width = read = 0
    for number, line in enumerate(read_lines(path, encoding), 1):
        word, _, rest = line.strip(" \t").replace("\t", " ").partition(" ")
        cells = rest.split()
        if not word:
            continue
        if not width and word.isdigit() and len(cells) == 1 and cells[0].isdigit():
            width = int(cells[0])
            continue
        width = width or len(cells)
        try:
            vector = np.array(cells, np.float32)
        except ValueError:
            vector = np.zeros(0, np.float32)
        if len(vector) != width or not width or not np.isfinite(vector).all():
            raise PolygonError(f"{path}, line {number}: expected a word and {width or 'its'} numbers, as in 0.25.")
        rows.setdefault(normalise(word).lower(), vector)
        if (read := read + 1) >= limit:
            break
    if not rows:
        raise PolygonError(f"{path} holds no vectors.")
    return Vectors(list(rows), np.stack(list(rows.values())))
