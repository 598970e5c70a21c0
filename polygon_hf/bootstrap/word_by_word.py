"""Word-by-word translation, with a bigram model of the target language to choose among a word's translations."""

from collections.abc import Sequence
from functools import cache, partial

import numpy as np

from polygon_hf.bootstrap.bigrams import Bigrams
from polygon_hf.bootstrap.evidence.spelling import Respeller
from polygon_hf.bootstrap.lexicon import CANDIDATES, Lexicon
from polygon_hf.bootstrap.phrases import Phrases
from polygon_hf.bootstrap.tables import best_in_rows
from polygon_hf.bootstrap.unknown import UnknownWords
from polygon_hf.text.splitting import WordSplitter
from polygon_hf.text.words import join_words

LANGUAGE_MODEL = 0.8  # its weight against the lexicon
FILLERS = 12
FEWEST_TO_FILL = 4  # words. A fragment gets no article.
BATCH = 1024

Chance = np.random.Generator | None  # None takes the best choice


def _pick(scores: np.ndarray, random: Chance) -> np.ndarray:
    """A column for each row of log-weights."""
    return (scores + random.gumbel(size=scores.shape) if random else scores).argmax(1)


class _Direction:
    """Each word's best translations and their log-probabilities. The last row is for a word with none."""

    def __init__(self, lexicon: Lexicon, source: str, target: str) -> None:
        table = lexicon.tables[source, target].tocoo()
        places, ranks, _ = best_in_rows(table.row, table.data, CANDIDATES)
        self.options = np.full((table.shape[0] + 1, CANDIDATES), -1, np.int32)
        self.scores = np.full(self.options.shape, -100.0, np.float32)
        self.options[table.row[places], ranks] = table.col[places]
        self.scores[table.row[places], ranks] = np.log(table.data[places].clip(min=1e-30))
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

    def read(self, sentence: list[str], random: Chance) -> list[tuple[int, str]]:
        """The sentence's words with their numbers, less those that the target language would leave out."""
        words = [found for i, word in enumerate(self.phrases.join(sentence)) for found in self.resolve(word, i == 0)]
        chances = [self.unspoken[number] if 0 <= number < len(self.unspoken) else 0 for number, _ in words]
        draws = random.random(len(words)).tolist() if random else [0.5] * len(words)
        return [word for word, draw, chance in zip(words, draws, chances, strict=True) if draw >= chance] or words

    def fill(self, chosen: np.ndarray, lengths: np.ndarray, bigrams: Bigrams, random: Chance) -> np.ndarray:
        """[sentences, words]: a word such as an article to put before each word, or 0. The bigrams say where."""
        previous, fillers = np.pad(chosen, ((0, 0), (1, 0)))[:, :-1], np.zeros_like(chosen)
        gaps = (np.arange(chosen.shape[1]) < lengths[:, None]) & (lengths[:, None] >= FEWEST_TO_FILL)
        left, right, middle = previous[gaps][:, None], chosen[gaps][:, None], self.fillers[None]
        filled = self.filler_scores + bigrams(left, middle) + bigrams(middle, right)
        fillers[gaps] = np.append(0, self.fillers)[_pick(np.concatenate([bigrams(left, right), filled], 1), random)]
        return fillers

    def choose(self, batch: list[list[int]], bigrams: Bigrams, random: Chance) -> np.ndarray:
        """[sentences, words]: Viterbi's path, or one drawn by forward filtering and backward sampling."""
        lengths = np.array([len(words) for words in batch]) + 1  # with the boundary
        options = np.zeros((len(batch), lengths.max() + 1, CANDIDATES), np.int64)
        scores = np.zeros(options.shape)
        for row, words in enumerate(batch):
            numbers = [0, *words, 0]
            options[row, : len(numbers)] = self.options[numbers]
            scores[row, : len(numbers)] = self.scores[numbers]
        links = []
        for t in range(1, options.shape[1]):
            live = lengths >= t
            link = np.zeros((len(batch), CANDIDATES, CANDIDATES))
            link[live] = LANGUAGE_MODEL * bigrams(options[live, t - 1, :, None], options[live, t, None])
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
        self._direction = cache(partial(_Direction, lexicon))  # many languages have very many

    def translate(self, sentences: Sequence[str], source: str, target: str) -> list[str]:
        return [join_words(words) for words in self.words(sentences, source, target)]

    def words(self, sentences: Sequence[str], source: str, target: str, random: Chance = None) -> list[list[str]]:
        """The best translation of each sentence, or with `random` a sampled one."""
        batches = (sentences[start : start + BATCH] for start in range(0, len(sentences), BATCH))
        return [words for batch in batches for words in self._batch(batch, source, target, random)]

    def _batch(self, sentences: Sequence[str], source: str, target: str, random: Chance) -> list[list[str]]:
        direction, bigrams = self._direction(source, target), self.bigrams[target]
        read = [direction.read(self.splitters[source](sentence), random) for sentence in sentences]
        chosen = direction.choose([[number for number, _ in row] for row in read], bigrams, random)
        fillers = direction.fill(chosen, np.array([len(row) for row in read]), bigrams, random)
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
