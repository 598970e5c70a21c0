"""Whether a tag round a random word lands on that word's translation, and what the tags cost in BLEU.

python benchmarks/tags.py RUN --test en=test.en fr=test.fr --parallel en=train.en fr=train.fr

The judge knows nothing of the model. A word's translations are itself and the words that go with it in the parallel
text: those whose Dice coefficient with it is at least a quarter of its highest, five at most. A tag has landed if it
holds one of these, and at most three words.
"""

import argparse
import re
from collections import Counter
from random import Random

import sacrebleu
from measuring import row, table

from polygon_hf import Translator
from polygon_hf.text.reading import read_lines

CASES = 200
WORD = re.compile(r"[^\W\d_]+(?:-[^\W\d_]+)*")
CONTENT = 4  # letters. Shorter words are mostly articles and prepositions, which often have no counterpart.


def words_of(text: str) -> list[str]:
    return WORD.findall(text.lower())


def translations_of(wanted: set[str], sources: list[str], targets: list[str]) -> dict[str, set[str]]:
    together: dict[str, Counter[str]] = {word: Counter() for word in wanted}
    ours: Counter[str] = Counter()
    theirs: Counter[str] = Counter()
    for source, target in zip(sources, targets, strict=True):
        present, others = wanted.intersection(words_of(source)), set(words_of(target))
        ours.update(present)
        theirs.update(others)
        for word in present:
            together[word].update(others)
    found = {}
    for word, counts in together.items():
        dice = Counter({other: 2 * n / (ours[word] + theirs[other]) for other, n in counts.items()}).most_common(5)
        found[word] = {word} | {other for other, value in dice if value >= dice[0][1] / 4}
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run")
    for name in ("test", "parallel"):
        parser.add_argument(f"--{name}", nargs=2, required=True, metavar="LANG=FILE")
    args = parser.parse_args()
    test, parallel = (
        {code: list(read_lines(path)) for code, path in (item.split("=", 1) for item in items)}
        for items in (args.test, args.parallel)
    )
    translator = Translator(args.run)
    columns = "Direction", "Tagged word", "Landed", "Where the output has a translation", "BLEU plain", "BLEU tagged"
    table(f"A tag round one word, in {CASES} sentences", *columns)
    for source, target in (list(test), list(test)[::-1]):
        lines, references = test[source][:CASES], [test[target][:CASES]]
        plain = sacrebleu.corpus_bleu(translator.translate(lines, source, target), references).score
        for label, shortest in (("any", 1), (f"{CONTENT} letters or more", CONTENT)):
            random = Random(0)
            chosen = [random.choice([w for w in WORD.finditer(line) if len(w[0]) >= shortest]) for line in lines]
            tagged = [f"{w.string[: w.start()]}<b>{w[0]}</b>{w.string[w.end() :]}" for w in chosen]
            outputs = translator.translate(tagged, source, target)
            right = translations_of({w[0].lower() for w in chosen}, parallel[source], parallel[target])
            bare = [re.sub("</?b>", "", output) for output in outputs]
            landed = possible = 0
            for word, output, whole in zip(chosen, outputs, bare, strict=True):
                held = words_of(output.partition("<b>")[2].partition("</b>")[0])
                landed += len(held) <= 3 and not right[word[0].lower()].isdisjoint(held)
                possible += not right[word[0].lower()].isdisjoint(words_of(whole))
            shares = f"{landed / len(lines):.1%}", f"{landed} of {possible}"
            row(f"{source} to {target}", label, *shares, plain, sacrebleu.corpus_bleu(bare, references).score)


if __name__ == "__main__":
    main()
