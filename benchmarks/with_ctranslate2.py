"""CTranslate2 in int8 with a beam of 4, at its quickest: `with_ctranslate2.py EXPORT TARGET INPUT OUTPUT`."""

import os
import sys
from collections.abc import Callable
from pathlib import Path

if __name__ == "__main__":
    sys.modules.update(torch=None, transformers=None)  # its converters would take seconds to import them

import ctranslate2
from tokenizers import Tokenizer


def translator(model: str, target: str, device: str = "cpu", many: bool = True) -> Callable[[list[str]], list[str]]:
    """One worker for each core when there are `many` sentences, and one for all cores when not."""
    cores = os.cpu_count() or 1
    workers = cores if many else 1
    engine = ctranslate2.Translator(
        model, device, compute_type="int8", inter_threads=workers, intra_threads=cores // workers
    )
    bpe = Tokenizer.from_file(f"{model}/tokenizer.json")

    def translate(lines: list[str]) -> list[str]:
        sources = [encoding.tokens for encoding in bpe.encode_batch([f">>{target}<< {line}" for line in lines])]
        longest = 3 * max(map(len, sources)) + 7
        results = engine.translate_batch(sources, beam_size=4, max_batch_size=32, max_decoding_length=longest)
        return [bpe.decoder.decode(result.hypotheses[0]) for result in results]

    return translate


if __name__ == "__main__":
    model, target, source, output = sys.argv[1:]
    translations = translator(model, target)(Path(source).read_text("utf-8").splitlines())
    Path(output).write_text("".join(line + "\n" for line in translations), "utf-8")
