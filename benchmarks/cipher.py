"""Rewrites text in Georgian letters, assigned at random, so that it shares no spelling with any language.

    python benchmarks/cipher.py train.fr.gz > train.xx

Case is kept. Digits and punctuation stay as they are.
"""

import sys
import unicodedata
from random import Random
from string import ascii_lowercase

from polygon_hf.text.reading import read_lines

LETTERS = ascii_lowercase + "àâçèéêëîïôùûœäöüß"
KEY = dict(zip(LETTERS, Random(0).sample([chr(0x10D0 + i) for i in range(len(LETTERS))], len(LETTERS)), strict=True))
TABLE = str.maketrans(KEY | {plain.upper(): secret.upper() for plain, secret in KEY.items() if plain != "ß"})

if __name__ == "__main__":
    for line in read_lines(sys.argv[1]):
        sys.stdout.buffer.write(unicodedata.normalize("NFC", line).translate(TABLE).encode() + b"\n")
