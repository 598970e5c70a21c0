"""Everything that the user gave to learn from, read and checked."""

import logging
from itertools import combinations
from pathlib import Path

from polygon_hf.bootstrap import embeddings
from polygon_hf.bootstrap.evidence.teacher import Teacher
from polygon_hf.bootstrap.word_lists import by_direction, in_force, read_word_list
from polygon_hf.errors import PolygonError
from polygon_hf.settings import DataOptions
from polygon_hf.storage import digest, file_digest
from polygon_hf.text import corpus
from polygon_hf.text.corpus import Corpus, evenly_spaced
from polygon_hf.text.languages import check_distinct
from polygon_hf.text.screening import drop_foreign
from polygon_hf.text.sources import Source, check_known, parse_assignments, parse_sets

logger = logging.getLogger(__name__)

SAMPLE = 200_000  # sentences read of each language, at most
SAMPLE_IN_ALL = 1_000_000
PARALLEL_SHARE = 0.25  # of a sample, at most, where the monolingual text could fill it
ENOUGH_OWN = 50_000  # sentences. They fill a language's share of the tokens, so more words would displace others.


class Materials:
    """`texts` has each language's monolingual text, or else its parallel text."""

    def __init__(self, options: DataOptions) -> None:
        self.options = options
        given = [Source(code, place, options.encoding) for code, place in parse_assignments(options.mono, "mono")]
        sets = parse_sets(options.parallel, "parallel")
        groups = [[Source(code, place, options.encoding) for code, place in files] for files in sets]
        self.languages = list(dict.fromkeys(source.language for sources in [given, *groups] for source in sources))
        check_distinct(self.languages)
        if len(self.languages) < 2:
            raise PolygonError(
                f"Text in two or more languages is needed, as in --mono en=a.txt fr=b.txt: got {len(self.languages)}."
            )
        self.word_lists = [read_word_list(item, self.languages, options.encoding) for item in options.word_list]
        self.listed = by_direction(self.word_lists)
        files = parse_assignments(options.embeddings, "embeddings")
        check_known(files, "embeddings", self.languages)
        if len(dict(files)) == 1:
            raise PolygonError("--embeddings needs files for two or more languages.")
        limit = options.embeddings_limit
        self.vectors = {code: embeddings.read_vec(Path(f).expanduser(), limit, options.encoding) for code, f in files}
        if len({vectors.matrix.shape[1] for vectors in self.vectors.values()}) > 1:
            raise PolygonError("The --embeddings files have vectors of different widths.")
        self.teacher = Teacher(options.teacher) if options.teacher else None

        self.mono = {
            code: corpus.monolingual([source for source in given if source.language == code], options.cache_dir)
            for code in dict.fromkeys(source.language for source in given)
        }
        self.parallel: list[Corpus] = [corpus.parallel(group, options.cache_dir) for group in groups]
        sides = {code: table for table in sorted(self.parallel, key=len) for code in table.table.column_names}
        self.texts = {code: (sides | self.mono)[code] for code in self.languages}
        drop_foreign(list(self.corpora.values()), self.texts, options.cache_dir)
        corpus.hold_out(self.texts)
        for name, text in self.corpora.items():
            logger.info("%s: %s", name, text.describe())
        for word_list, entries in zip(self.word_lists, in_force(self.word_lists), strict=True):
            logger.info(word_list.describe(len(entries)))
        for a, b in combinations(self.mono, 2):
            if self.mono[a].sample(a, 20) == self.mono[b].sample(b, 20):
                raise PolygonError(f"{a} and {b} were given the same text.")
        self.fingerprints = {name: text.fingerprint for name, text in self.corpora.items()} | {
            "word_list": digest([(item.first, item.second, item.entries) for item in self.word_lists]),
            "embeddings": digest([(code, file_digest(Path(f).expanduser())) for code, f in files]),
        }
        if self.teacher:
            self.fingerprints["teacher"] = self.teacher.fingerprint

    @property
    def corpora(self) -> dict[str, Corpus]:
        named = {"-".join(text.table.column_names) + f" parallel {i}": text for i, text in enumerate(self.parallel, 1)}
        return self.mono | named

    def sample(self, code: str, size: int = SAMPLE) -> list[str]:
        """Of a language's own text. If that is small, or the smaller, also of its side of the parallel text."""
        own, size = self.texts[code], min(size, SAMPLE_IN_ALL // len(self.languages))
        others = [text for text in self.parallel if text is not own and code in text.table.column_names]
        sentences = own.sample(code, size)
        if not others or len(own) >= max(ENOUGH_OWN, sum(map(len, others))):
            return sentences
        known = {*sentences, *own.held_out[code]}
        new = [sentence for text in others for sentence in text.sample(code, size) if sentence not in known]
        room = max(size - len(sentences), int(PARALLEL_SHARE * size))
        new = [new[i] for i in evenly_spaced(len(new), room)]
        return [sentences[i] for i in evenly_spaced(len(sentences), size - len(new))] + new
