"""fastText vectors, trained here or read from a .vec file."""

import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import fasttext
import numpy as np

from polygon_hf.errors import PolygonError
from polygon_hf.text.reading import read_lines
from polygon_hf.text.tokenizer import Codec
from polygon_hf.text.words import normalise

WIDTH = 96
TOKENS_READ = 1_500_000


class Vectors(NamedTuple):
    words: list[str]
    matrix: np.ndarray  # [words, width]


def _skip_gram(lines: Iterable[Sequence[str]], seed: int, budget: int, most_epochs: int, **settings: float) -> Any:
    """Of units that hold no spaces, for about `budget` tokens in all. One thread, since only that is reproducible."""
    kept, count = [], 0
    for units in lines:
        kept.append(" ".join(units))
        if (count := count + len(units) + 1) >= TOKENS_READ:
            break
    np.random.default_rng(seed).shuffle(kept)
    with tempfile.TemporaryDirectory() as folder:
        text = Path(folder) / "text"
        text.write_text("\n".join(kept) + "\n", encoding="utf-8")
        epochs = max(1, min(most_epochs, budget // count))
        return fasttext.train_unsupervised(str(text), epoch=epochs, t=1e-3, thread=1, verbose=0, **settings)


def token_vectors(lines: Iterable[Sequence[str]], seed: int) -> Vectors:
    """One for every token. Runs of letters link the tokens of different languages."""
    model = _skip_gram(lines, seed, 3_000_000, 8, dim=WIDTH, ws=4, lr=0.1, minCount=1, minn=3, maxn=5, bucket=100_000)
    words = [word for word in model.words if word != fasttext.EOS]
    return Vectors(words, np.stack([model.get_word_vector(word) for word in words]))


def word_vectors(lines: Iterable[Sequence[str]], seed: int) -> Vectors:
    """Of one language, to be mapped onto another's, which runs of letters and rare words would only disturb.

    A word's vector as a context stands beside its own. On little text that places function words far better than
    twice the width does.
    """
    model = _skip_gram(lines, seed, 4_000_000, 40, dim=WIDTH // 2, ws=5, lr=0.05, minCount=5, maxn=0)
    words = model.words
    halves = [matrix[: len(words)] for matrix in (model.get_input_matrix(), model.get_output_matrix())]
    matrix = np.hstack([half / np.linalg.norm(half, axis=1, keepdims=True).clip(min=1e-12) for half in halves])
    kept = [i for i, word in enumerate(words) if word != fasttext.EOS]
    return Vectors([words[i] for i in kept], matrix[kept])


def joint_embeddings(samples: Sequence[Sequence[str]], codec: Codec, seed: int) -> np.ndarray:
    """[vocabulary, WIDTH]: one fastText model over the tokens of all languages. Unseen tokens are zero."""
    names = [""] * len(codec)
    for token, i in codec.vocab.items():
        names[i] = "".join(c if c > " " else chr(0x2400 + ord(c)) for c in token)
    longest = max(map(len, samples))
    turns = ([s for sample in samples for s in sample[start : start + 500]] for start in range(0, longest, 500))
    words, matrix = token_vectors(([names[i] for i in ids[:-1]] for turn in turns for ids in codec.encode(turn)), seed)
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
