"""Text for benchmarks that need no real language."""

import string
from itertools import accumulate
from pathlib import Path
from random import Random

FOLLOWERS = 8  # words that often come after a word


def languages(folder: Path, count: int, sentences: int, words: int, test: int = 0) -> tuple[list[str], list[str]]:
    """The values of --mono and --test, for languages that differ only in their words, and so can be learnt.

    Words have Zipf's frequencies and favourite followers. A sentence has 14 on average, and joins two stock halves.
    """
    random, ranks = Random(0), range(words)
    cumulative = list(accumulate(1 / (rank + 1) for rank in ranks))
    followers = [random.choices(ranks, cum_weights=cumulative, k=FOLLOWERS) for _ in ranks]

    def half() -> list[int]:
        drawn = random.choices(ranks, cum_weights=cumulative, k=random.randint(3, 11))
        for i in range(1, len(drawn)):
            drawn[i] = random.choice(followers[drawn[i - 1]]) if random.random() < 0.6 else drawn[i]
        return drawn

    aligned, mono, tests = [half() + half() for _ in range(test)], [], []
    for code in (f"qa{letter}" for letter in string.ascii_lowercase[:count]):
        forms = ["".join(random.choices(string.ascii_lowercase, k=random.randint(3, 9))) for _ in ranks]
        halves = [" ".join(forms[rank] for rank in half()) for _ in range(min(2 * sentences, 100_000))]
        with (folder / f"train.{code}").open("w") as file:
            for _ in range(sentences // 1000):
                file.writelines(map("{} {}.\n".format, random.choices(halves, k=1000), random.choices(halves, k=1000)))
        (folder / f"test.{code}").write_text("".join(" ".join(forms[rank] for rank in row) + ".\n" for row in aligned))
        mono.append(f"{code}={folder}/train.{code}")
        tests.append(f"{code}={folder}/test.{code}")
    return mono, tests
