"""How a model treats names that it has never seen, and words that stand alone.

python benchmarks/fragments.py RUN --src_lang de --tgt_lang hsb --train train.de --test test.de
"""

import argparse
from collections import Counter
from itertools import product
from pathlib import Path
from random import Random

from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

from polygon_hf import Translator
from polygon_hf.text.noise import replace_spans, replaceable_spans
from polygon_hf.text.reading import read_lines
from polygon_hf.text.words import has_content, split_words

CASES = 200
FUNCTION_WORDS = 100  # so many of the commonest words are taken to have no content
STARTS = ["Ab", "Bor", "Cast", "Dw", "Ek", "Fair", "Gut", "Hol", "Iv", "Kow", "Lind", "Mac", "Ng", "Ok", "Pet", "Yam"]
MIDDLES = ["a", "e", "i", "o", "u", "ar", "en", "ol"]
ENDS = ["ski", "son", "berg", "moto", "fu", "ley", "ez", "nova", "wala", "ini", "ston", "escu"]


def stock_generate(run: str, sentences: list[str], target: str) -> list[str]:
    tokenizer, model = AutoTokenizer.from_pretrained(run), AutoModelForSeq2SeqLM.from_pretrained(run)
    outputs = []
    for start in range(0, len(sentences), 20):
        tagged = [f">>{target}<< {sentence}" for sentence in sentences[start : start + 20]]
        ids = model.generate(**tokenizer(tagged, return_tensors="pt", padding=True))
        outputs += tokenizer.batch_decode(ids, skip_special_tokens=True)
    return outputs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run")
    for name in ("src_lang", "tgt_lang", "train", "test"):
        parser.add_argument(f"--{name}", required=True)
    args, random = parser.parse_args(), Random(0)
    counts = Counter(word for line in read_lines(Path(args.train)) for word in split_words(line))
    names = random.sample([name for name in map("".join, product(STARTS, MIDDLES, ENDS)) if name not in counts], CASES)
    hosts = [line for line in read_lines(Path(args.test)) if replaceable_spans(line)][:CASES]
    named = [
        replace_spans(line, {random.choice(replaceable_spans(line)): name})
        for line, name in zip(hosts, names, strict=True)
    ]
    commonest = [word for word, _ in counts.most_common() if word.isalpha()]
    frequent = {word.lower() for word in commonest[:FUNCTION_WORDS]}
    words = [word for word in commonest if len(word) > 3 and word.lower() not in frequent][:CASES]

    translator = Translator(args.run)
    for label, translate in {
        "Translator": lambda lines: translator.translate(lines, args.src_lang, args.tgt_lang),
        "stock generate": lambda lines: stock_generate(args.run, lines, args.tgt_lang),
    }.items():
        kept = sum(name in split_words(output) for name, output in zip(names, translate(named), strict=True))
        short = sum(sum(map(has_content, split_words(output))) <= 2 for output in translate(words))
        print(f"{label}: {kept} of {CASES} names unchanged; {short} of {CASES} single words give at most two")


if __name__ == "__main__":
    main()
