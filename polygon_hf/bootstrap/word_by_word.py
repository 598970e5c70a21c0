"""Word-by-word translation, with a bigram model of the target language to choose translations and their order."""

from collections.abc import Mapping, Sequence
from functools import cache, partial
from itertools import pairwise

import numpy as np

from polygon_hf.bootstrap.bigrams import Bigrams
from polygon_hf.bootstrap.evidence.spelling import Respeller
from polygon_hf.bootstrap.lexicon import CANDIDATES, Lexicon
from polygon_hf.bootstrap.phrases import Phrases
from polygon_hf.bootstrap.reordering import learn_swaps
from polygon_hf.bootstrap.tables import ranked
from polygon_hf.bootstrap.unknown import UnknownWords
from polygon_hf.text.splitting import WordSplitter
from polygon_hf.text.words import join_words

LANGUAGE_MODEL = 0.8  # its weight against the lexicon
SWAP_COST = 1.0  # nats by which two words must read better in each other's places
SWAP_OPTIONS = 3  # translations of each word that a swap is tried with
LEAST_ODDS = -1.5  # of a swap, in nats, for it to be tried
FILLERS = 12
FEWEST_TO_FILL = 4  # words. A fragment gets no article.
BATCH = 1024

Word = tuple[int, str]  # with its number, or -1
Chance = np.random.Generator | None  # None takes the best choice


def _pick(scores: np.ndarray, random: Chance) -> np.ndarray:
    """A column for each row of log-weights."""
    return (scores + random.gumbel(size=scores.shape) if random else scores).argmax(1)


def _numbers(batch: list[list[Word]]) -> np.ndarray:
    """[sentences, words]: each word's number, between boundaries."""
    numbers = np.zeros((len(batch), max(map(len, batch)) + 2), int)
    for row, words in zip(numbers, batch, strict=True):
        row[1 : len(words) + 1] = [number for number, _ in words]
    return numbers


class _Direction:
    """Each word's best translations and their log-probabilities. The last row is for a word with none."""

    def __init__(self, lexicon: Lexicon, models: Mapping[str, Bigrams], source: str, target: str) -> None:
        table = lexicon.tables[source, target]
        options, chances = ranked(table, CANDIDATES)
        self.bigrams = models[target]
        self.options = np.pad(options, ((0, 1), (0, 0)), constant_values=-1)
        self.scores = np.log(np.pad(chances, ((0, 1), (0, 0))).clip(min=1e-30))
        self.scores[self.options < 0] = -100
        self.swaps = learn_swaps(table, lexicon.words[source].bigrams, models[source], self.bigrams)
        self.unspoken: list[float] = lexicon.unspoken.get((source, target), np.zeros(0)).tolist()
        # The words of the target language that most often stand for no word of the source, and how often.
        rates = lexicon.unspoken.get((target, source), np.zeros(0))
        counts = lexicon.words[target].counts
        rates = rates * counts[: len(rates)] / counts.sum()
        self.fillers = np.argsort(-rates, kind="stable")[: min(FILLERS, np.count_nonzero(rates))]
        self.filler_scores = np.log(rates[self.fillers])
        rules = lexicon.respelling.get((source, target))
        respeller = None if rules is None else Respeller(rules)
        self.resolve = UnknownWords(lexicon.words[source], self.options[:-1, 0] >= 0, respeller).resolve
        listed = (word for word, _ in lexicon.listed.get((source, target), ()))
        self.phrases = Phrases(listed, WordSplitter(lexicon.words[source].pieces))

    def read(self, sentence: list[str], random: Chance) -> list[Word]:
        """The sentence's words with their numbers, less those that the target language would leave out."""
        words = [found for i, word in enumerate(self.phrases.join(sentence)) for found in self.resolve(word, i == 0)]
        chances = [self.unspoken[number] if 0 <= number < len(self.unspoken) else 0 for number, _ in words]
        draws = random.random(len(words)).tolist() if random else [0.5] * len(words)
        return [word for word, draw, chance in zip(words, draws, chances, strict=True) if draw >= chance] or words

    def reorder(self, batch: list[list[Word]]) -> None:
        """Let two neighbours change places where they tend to, and their translations then read better."""
        numbers = _numbers(batch)
        odds = self.swaps.odds(numbers[:, 1:-2], numbers[:, 2:-1])
        rows, places = (odds > LEAST_ODDS).nonzero()
        before, first, second, after = (numbers[rows, places + i] for i in range(4))
        before, after = self.options[before, :1, None], self.options[after, :1, None]
        left, right = self.options[first, :SWAP_OPTIONS, None], self.options[second, None, :SWAP_OPTIONS]
        scores = self.scores[first, :SWAP_OPTIONS, None] + self.scores[second, None, :SWAP_OPTIONS]

        def best(*words: np.ndarray) -> np.ndarray:
            fluency = sum(self.bigrams(*pair) for pair in pairwise((before, *words, after)))
            return (scores + LANGUAGE_MODEL * fluency).max((1, 2))

        gains = best(right, left) - best(left, right) + odds[rows, places] - SWAP_COST
        order, moved = np.argsort(-gains)[: np.count_nonzero(gains > 0)], np.zeros(numbers.shape, bool)
        for row, i in zip(rows[order].tolist(), places[order].tolist(), strict=True):
            if not moved[row, i : i + 2].any():
                batch[row][i], batch[row][i + 1] = batch[row][i + 1], batch[row][i]
                moved[row, i : i + 2] = True

    def fill(self, chosen: np.ndarray, lengths: np.ndarray, random: Chance) -> np.ndarray:
        """[sentences, words]: a word such as an article to put before each word, or 0. The bigrams say where."""
        previous, fillers = np.pad(chosen, ((0, 0), (1, 0)))[:, :-1], np.zeros_like(chosen)
        gaps = (np.arange(chosen.shape[1]) < lengths[:, None]) & (lengths[:, None] >= FEWEST_TO_FILL)
        left, right, middle = previous[gaps][:, None], chosen[gaps][:, None], self.fillers[None]
        filled = self.filler_scores + self.bigrams(left, middle) + self.bigrams(middle, right)
        choices = np.concatenate([self.bigrams(left, right), filled], 1)
        fillers[gaps] = np.append(0, self.fillers)[_pick(choices, random)]
        return fillers

    def choose(self, batch: list[list[Word]], random: Chance) -> np.ndarray:
        """[sentences, words]: Viterbi's path, or one drawn by forward filtering and backward sampling."""
        lengths = np.array([len(words) for words in batch]) + 1  # with the boundary
        numbers = _numbers(batch)
        options, scores = self.options[numbers], self.scores[numbers].astype(float)
        links = []
        for t in range(1, options.shape[1]):
            live = lengths >= t
            link = np.zeros((len(batch), CANDIDATES, CANDIDATES))
            link[live] = LANGUAGE_MODEL * self.bigrams(options[live, t - 1, :, None], options[live, t, None])
            link += scores[:, t - 1, :, None]
            best = link.max(1)
            scores[:, t] += best + np.log(np.exp(link - best[:, None]).sum(1)) if random else best
            links.append(link)
        rows, choice = np.arange(len(batch)), np.zeros(len(batch), int)
        chosen = np.zeros(options.shape[:2], np.int64)
        for t in reversed(range(len(links))):
            earlier = links[t][rows, :, choice]
            choice = _pick(earlier, random)
            chosen[:, t] = options[rows, t, choice]
        return chosen[:, 1:]


class WordByWord:
    def __init__(self, lexicon: Lexicon) -> None:
        self.lexicon = lexicon
        self.splitters = {code: WordSplitter(words.pieces) for code, words in lexicon.words.items()}
        self.bigrams = {code: Bigrams(words.bigrams, words.forms) for code, words in lexicon.words.items()}
        self._direction = cache(partial(_Direction, lexicon, self.bigrams))  # many languages have very many

    def translate(self, sentences: Sequence[str], source: str, target: str) -> list[str]:
        return [join_words(words) for words in self.words(sentences, source, target)]

    def words(self, sentences: Sequence[str], source: str, target: str, random: Chance = None) -> list[list[str]]:
        """The best translation of each sentence, or with `random` a sampled one."""
        batches = (sentences[start : start + BATCH] for start in range(0, len(sentences), BATCH))
        return [words for batch in batches for words in self._batch(batch, source, target, random)]

    def _batch(self, sentences: Sequence[str], source: str, target: str, random: Chance) -> list[list[str]]:
        direction = self._direction(source, target)
        read = [direction.read(self.splitters[source](sentence), random) for sentence in sentences]
        direction.reorder(read)
        chosen = direction.choose(read, random)
        fillers = direction.fill(chosen, np.array([len(row) for row in read]), random)
        results, forms = [], self.lexicon.words[target].forms
        for sentence, row, numbers, before in zip(sentences, read, chosen.tolist(), fillers.tolist(), strict=True):
            result = []
            for (_, word), number, filler in zip(row, numbers, before, strict=False):
                if filler:
                    result.append(forms[filler])
                result.append(forms[number] if number > 0 else word)
            if result and not sentence[0].islower():
                result[0] = result[0][0].upper() + result[0][1:]
            results.append(result)
        return results
