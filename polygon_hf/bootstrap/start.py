"""Everything that a run starts from, made from the users' text and resources, and cached."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import combinations
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from scipy import sparse
from torch import Tensor

from polygon_hf.bootstrap import embeddings, lexicon
from polygon_hf.bootstrap.alignment import aligned_words
from polygon_hf.bootstrap.lexicon import Lexicon, Pair
from polygon_hf.bootstrap.mapping import learn_rotation, standardise
from polygon_hf.bootstrap.matching import csls
from polygon_hf.bootstrap.vocabulary import Vocabulary
from polygon_hf.bootstrap.word_lists import read_word_list
from polygon_hf.errors import PolygonError
from polygon_hf.model.device import release_memory
from polygon_hf.settings import DataOptions
from polygon_hf.storage import cached, digest, file_digest
from polygon_hf.text import corpus
from polygon_hf.text.corpus import Corpus
from polygon_hf.text.languages import check_distinct
from polygon_hf.text.screening import drop_foreign
from polygon_hf.text.sources import Source, check_known, parse_assignments
from polygon_hf.text.tokenizer import Codec
from polygon_hf.text.words import split_words

logger = logging.getLogger(__name__)

METHOD = 1  # raise when a result here changes, so that caches are rebuilt
SAMPLE = 200_000  # sentences read of each language, at most
SAMPLE_IN_ALL = 1_000_000
ALIGNED_SAMPLE = 10_000
VECTORS = 0.7  # weight of the users' vectors in the lexicon


@dataclass
class Start:
    """Checks and cleans all input at once. The slow products are made on request."""

    options: DataOptions
    mono: dict[str, Corpus] = field(init=False)
    parallel: list[Corpus] = field(init=False)
    texts: dict[str, Corpus] = field(init=False)  # each language's monolingual text, or else its parallel text

    def __post_init__(self) -> None:
        options = self.options
        given = [Source(code, place, options.encoding) for code, place in parse_assignments(options.mono, "mono")]
        groups = [
            [Source(code, place, options.encoding) for code, place in group] for group in _groups(options.parallel)
        ]
        self.languages = list(dict.fromkeys(source.language for sources in [given, *groups] for source in sources))
        check_distinct(self.languages)
        if len(self.languages) < 2:
            raise PolygonError(
                f"Text in two or more languages is needed, as in --mono en=a.txt fr=b.txt: got {len(self.languages)}."
            )
        self.word_lists = [read_word_list(item, self.languages, options.encoding) for item in options.word_list]
        files = parse_assignments(options.embeddings, "embeddings")
        check_known(files, "embeddings", self.languages)
        if len(dict(files)) == 1:
            raise PolygonError("--embeddings needs files for two or more languages.")
        limit = options.embeddings_limit
        self.vectors = {code: embeddings.read_vec(Path(f).expanduser(), limit, options.encoding) for code, f in files}
        if len({vectors.matrix.shape[1] for vectors in self.vectors.values()}) > 1:
            raise PolygonError("The --embeddings files have vectors of different widths.")

        self.mono = {
            code: corpus.monolingual([source for source in given if source.language == code], options.cache_dir)
            for code in dict.fromkeys(source.language for source in given)
        }
        self.parallel = [corpus.parallel(group, options.cache_dir) for group in groups]
        sides = {code: table for table in sorted(self.parallel, key=len) for code in table.table.column_names}
        self.texts = {code: (sides | self.mono)[code] for code in self.languages}
        drop_foreign(list(self.corpora.values()), self.texts, options.cache_dir)
        corpus.hold_out(self.texts)
        for name, text in self.corpora.items():
            logger.info("%s: %s", name, text.describe())
        for a, b in combinations(self.mono, 2):
            if self.mono[a].sample(a, 20) == self.mono[b].sample(b, 20):
                raise PolygonError(f"{a} and {b} were given the same text.")
        self.fingerprints = {name: text.fingerprint for name, text in self.corpora.items()} | {
            "word_list": digest([(item.first, item.second, item.entries) for item in self.word_lists]),
            "embeddings": digest([(code, file_digest(Path(f).expanduser())) for code, f in files]),
        }

    @property
    def corpora(self) -> dict[str, Corpus]:
        named = {"-".join(text.table.column_names) + f" parallel {i}": text for i, text in enumerate(self.parallel, 1)}
        return self.mono | named

    def sample(self, code: str, size: int = SAMPLE) -> list[str]:
        return self.texts[code].sample(code, min(size, SAMPLE_IN_ALL // len(self.languages)))

    def _cached(self, kind: str, key: object, build: Callable[[Path], None]) -> Path:
        def announce(folder: Path) -> None:
            logger.info("Learning the %s.", kind)
            build(folder)
            release_memory()

        return cached(self.options.cache_dir, kind, [METHOD, self.languages, self.fingerprints, key], announce)

    def codec(self, size: int, base: Codec | None = None) -> Codec:
        """With `base`, that tokenizer extended by the languages that it lacks."""
        new = [code for code in self.languages if not base or code not in base.languages]
        if base and not new:
            return base

        def build(folder: Path) -> None:
            sentences = [sentence for code in new for sentence in self.sample(code, SAMPLE // 4)]
            Codec.train(sentences, new, size * len(new) // len(self.languages), base).save(folder)

        return Codec.load(self._cached("tokenizer", [size, base and digest(base.vocab)], build))

    def _array(self, kind: str, codec: Codec, key: object, compute: Callable[[], np.ndarray]) -> np.ndarray:
        folder = self._cached(kind, [digest(codec.vocab), key], lambda folder: np.save(folder / "array.npy", compute()))
        return np.load(folder / "array.npy")

    def token_counts(self, codec: Codec) -> dict[str, np.ndarray]:
        """How often each language uses each token."""

        def count(code: str) -> np.ndarray:
            sentences, counts = self.sample(code, SAMPLE // 4), np.zeros(len(codec), int)
            for start in range(0, len(sentences), 5000):
                counts += np.bincount(
                    np.concatenate(codec.encode(sentences[start : start + 5000])), minlength=len(codec)
                )
            return counts

        table = self._array("token counts", codec, None, lambda: np.stack([count(code) for code in self.languages]))
        return dict(zip(self.languages, table, strict=True))

    def joint_embeddings(self, codec: Codec) -> np.ndarray:
        def compute() -> np.ndarray:
            samples = [self.sample(code, SAMPLE // 4) for code in self.languages]
            return embeddings.joint_embeddings(samples, codec, self.options.seed)

        return self._array("fastText embeddings", codec, self.options.seed, compute)

    def mapped_embeddings(self, codec: Codec) -> np.ndarray:
        """A token's vector is the mean, by frequency, of the mapped vectors of the words that hold it."""

        def compute() -> np.ndarray:
            table = np.zeros((len(codec), next(iter(self.mapped.values())).shape[1]), np.float32)
            for code, vocabulary in self.vocabularies.items():
                for form in (vocabulary.forms, [form.capitalize() for form in vocabulary.forms]):
                    for ids, count, vector in zip(
                        codec.encode(form), vocabulary.counts, self.mapped[code].numpy(), strict=True
                    ):
                        table[ids[:-1]] += count * vector
            return table

        return self._array("mapped embeddings", codec, self._lexicon_key, compute)

    @property
    def _lexicon_key(self) -> object:
        o = self.options
        return [o.seed, o.lexicon, o.lexicon_size, o.triangles, o.mapping_seed, o.embeddings_limit]

    def lexicon(self) -> Lexicon:
        def build(folder: Path) -> None:
            for word_list in self.word_lists:
                word_list.check({code: v.index for code, v in self.vocabularies.items()})
            (self._by_counts() if self.options.lexicon == "counts" else self._by_vectors()).save(folder)

        return Lexicon.load(self._cached("lexicon", self._lexicon_key, build))

    def _by_counts(self) -> Lexicon:
        def similarity(a: str, b: str) -> Tensor | float:
            return VECTORS * self._similarity(a, b) if a in self.vectors and b in self.vectors else 0.0

        return lexicon.induce(self.vocabularies, self.options.seed, self.hints, similarity, self.options.triangles)

    def _by_vectors(self) -> Lexicon:
        v = self.vocabularies
        joints = {(a, b): lexicon.translation_table(self._similarity(a, b), v[a], v[b]) for a, b in combinations(v, 2)}
        return lexicon.assemble(v, joints, language_model=False)

    def _similarity(self, a: str, b: str) -> Tensor:
        return csls(self.mapped[a] @ self.mapped[b].T)

    @cached_property
    def vocabularies(self) -> dict[str, Vocabulary]:
        return {code: Vocabulary.build(self.sample(code), self.options.lexicon_size) for code in self.languages}

    @cached_property
    def hints(self) -> dict[Pair, sparse.csr_array]:
        """Evidence for word pairs from word lists and parallel text, in both directions."""
        v = self.vocabularies
        found = [(w.first, w.second, lexicon.listed_pairs(v[w.first], v[w.second], w.entries)) for w in self.word_lists]
        for text in self.parallel:
            for a, b in combinations(text.table.column_names, 2):
                pairs = zip(text.sample(a, ALIGNED_SAMPLE), text.sample(b, ALIGNED_SAMPLE), strict=True)
                found.append((a, b, aligned_words(v[a], v[b], pairs)))
        hints: dict[Pair, sparse.csr_array] = {}
        for a, b, evidence in found:
            hints[a, b] = hints[a, b].maximum(evidence) if (a, b) in hints else evidence
            hints[b, a] = hints[a, b].T.tocsr()
        return hints

    @cached_property
    def mapped(self) -> dict[str, Tensor]:
        """[vocabulary, width] for each language, in the space of the first. Words without a vector are zero."""
        spaces: dict[str, Tensor] = {}
        for code in self.languages if self.options.lexicon == "vectors" else self.vectors:
            lines = (split_words(sentence.lower()) for sentence in self.sample(code))
            words, matrix = self.vectors.get(code) or embeddings.train_fasttext(lines, self.options.seed)
            rows = {word: i for i, word in enumerate(words)}
            space = F.pad(standardise(torch.from_numpy(matrix)), (0, 0, 0, 1))
            space = space[[rows.get(word, -1) for word in self.vocabularies[code].words]]
            if spaces:
                hub = next(iter(spaces))
                space = space @ learn_rotation(space, spaces[hub], self._seeds(code, hub), self.options.seed)
            spaces[code] = space
        return spaces

    def _seeds(self, a: str, b: str) -> list[tuple[int, int]]:
        if (a, b) in self.hints:
            return [(int(i), int(j)) for i, j in zip(*(self.hints[a, b] > 0.4).nonzero(), strict=True)]
        first, second = self.vocabularies[a].index, self.vocabularies[b].index
        identical = [(i, second[word]) for word, i in first.items() if word in second]
        return identical if self.options.mapping_seed == "identical" else []


def _groups(items: Sequence[str]) -> list[list[tuple[str, str]]]:
    """Sets of aligned files. A "+" or a repeated language starts the next set."""
    groups: list[list[tuple[str, str]]] = [[]]
    for item in items:
        pairs = [] if item == "+" else parse_assignments([item], "parallel")
        if not pairs or pairs[0][0] in dict(groups[-1]):
            groups.append([])
        groups[-1] += pairs
    for group in groups:
        if len(group) == 1:
            raise PolygonError(f"--parallel needs a file in another language beside {group[0][1]}.")
    return [group for group in groups if group]
