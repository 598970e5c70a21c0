"""Moves each token's first embedding towards those of its translations."""

import numpy as np
import torch
import torch.nn.functional as F
from scipy import sparse
from torch import Tensor

from polygon_hf.bootstrap.lexicon import Lexicon, conditional
from polygon_hf.text.tokenizer import Codec

CAPITALISED = 0.1  # weight of a word's capitalised form against its usual one
OWN, TRANSLATED, ROUND_TRIP = 1.0, 4.0, 2.0


def _spelling(words: list[str], codec: Codec) -> sparse.csr_array:
    """[words, tokens]. A word of many tokens says little about each."""
    encoded = [ids[:-1] for ids in codec.encode(words)]
    cells = [(1 / len(ids) ** 2, row, token) for row, ids in enumerate(encoded) for token in ids]
    values, rows, columns = zip(*cells, strict=True)
    return sparse.csr_array((values, (rows, columns)), shape=(len(words), len(codec)))


def tie_translations(embeddings: Tensor, lexicon: Lexicon, codec: Codec) -> Tensor:
    """Mix each row of [tokens, width] with its translations and theirs, keeping its length."""
    links = sparse.csr_array((len(codec), len(codec)))
    for weight, form in ((1.0, str), (CAPITALISED, str.capitalize)):
        tokens = {code: _spelling(list(map(form, words)), codec) for code, words in lexicon.words.items()}
        for (a, b), table in lexicon.tables.items():
            counts = sparse.diags_array(weight * (lexicon.bigrams[a].sum(1) + 1))
            links = links + tokens[a].T @ counts @ table @ tokens[b]
    step = conditional(links)
    own = embeddings.numpy()
    translated = step @ own
    views = (F.normalize(torch.from_numpy(np.asarray(view))) for view in (own, translated, step @ translated))
    mixed = sum((w * view for w, view in zip((OWN, TRANSLATED, ROUND_TRIP), views, strict=True)), torch.zeros(()))
    return F.normalize(mixed) * embeddings.norm(dim=1, keepdim=True)
