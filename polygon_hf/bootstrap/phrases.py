"""Finds the entries of a word list that are several words long, so that each is translated as one."""

from collections.abc import Iterable

from polygon_hf.text.splitting import WordSplitter


class Phrases:
    def __init__(self, listed: Iterable[str], split: WordSplitter) -> None:
        spelt = ((tuple(split(phrase.lower())), phrase) for phrase in listed)
        self.known = {words: phrase for words, phrase in spelt if len(words) > 1}
        self.lengths = sorted({len(words) for words in self.known}, reverse=True)

    def join(self, words: list[str]) -> list[str]:
        """`words`, with each phrase as one item. The earliest wins, and then the longest."""
        if not self.known:
            return words
        lower, joined, start = [word.lower() for word in words], [], 0
        while start < len(words):
            stretches = (tuple(lower[start : start + length]) for length in self.lengths)
            found = next((stretch for stretch in stretches if stretch in self.known), None)
            joined.append(self.known[found] if found else words[start])
            start += len(found) if found else 1
        return joined
