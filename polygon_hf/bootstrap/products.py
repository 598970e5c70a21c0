"""What a run starts from, made from the user's materials on request, and cached."""

import logging
from collections.abc import Callable, Container, Mapping
from functools import cached_property, partial
from itertools import chain
from pathlib import Path

import numpy as np

from polygon_hf.bootstrap import embeddings, induction
from polygon_hf.bootstrap.company import company_vectors
from polygon_hf.bootstrap.corrections import corrected
from polygon_hf.bootstrap.evidence.alignment import AlignedText
from polygon_hf.bootstrap.evidence.base import Evidence
from polygon_hf.bootstrap.evidence.listed import ListedPairs
from polygon_hf.bootstrap.evidence.teacher import TeacherEvidence
from polygon_hf.bootstrap.evidence.vectors import MappedVectors
from polygon_hf.bootstrap.families import Families
from polygon_hf.bootstrap.lexicon import Lexicon
from polygon_hf.bootstrap.materials import SAMPLE, Materials
from polygon_hf.bootstrap.tying import Ties, tie_tokens
from polygon_hf.bootstrap.verdict import COUNTED, Verdict, judge
from polygon_hf.bootstrap.vocabulary import Vocabulary
from polygon_hf.model.device import release_memory
from polygon_hf.storage import cached, digest, read_json, write_json
from polygon_hf.text.splitting import WordSplitter
from polygon_hf.text.tokenizer import Codec

logger = logging.getLogger(__name__)

METHOD = 10  # raise when a result here changes, so that caches are rebuilt
ENCODED_AT_ONCE = 5000
FEW_ENTRIES = 24  # such a word list only corrects its own rows. A longer one guides the matching of all the others.
WHOLE_ENTRIES = 3000  # of each direction's listed words, so many at most get tokens of their own


class _OnRequest(dict):
    """Makes each language's value when it is first asked for, so that a cached product needs none."""

    def __init__(self, make: Callable[[str], object]) -> None:
        self.make = make

    def __missing__(self, code: str) -> object:
        return self.setdefault(code, self.make(code))


class Products:
    def __init__(self, materials: Materials) -> None:
        self.materials, self.options, self.languages = materials, materials.options, materials.languages
        size, join = self.options.lexicon_size, self.options.lexicon == "counts"
        self.vocabularies: Mapping[str, Vocabulary] = _OnRequest(lambda code: Vocabulary.build(materials.sample(code)))
        self.families: Mapping[str, Families] = _OnRequest(lambda c: Families.build(self.vocabularies[c], size, join))
        guides = [item for item in materials.word_lists if len(item.entries) > FEW_ENTRIES or not join]
        self._bilingual: list[Evidence] = [
            *(ListedPairs(word_list, self.vocabularies) for word_list in guides),
            *(AlignedText(text, self.vocabularies) for text in materials.parallel),
        ]
        self._vectors = MappedVectors(materials, self.families, partial(induction.known_pairs, self._bilingual))
        self._evidence = [*self._bilingual, self._vectors]
        if materials.teacher:
            self._evidence.append(TeacherEvidence(materials.teacher, self.families, self._of_families))

    def _cached(self, kind: str, key: object, build: Callable[[Path], None]) -> Path:
        """Every product depends on the text. `key` is whatever else it depends on."""

        def announce(folder: Path) -> None:
            logger.info("Learning the %s.", kind)
            build(folder)
            release_memory()

        texts = [(name, text.fingerprint) for name, text in self.materials.corpora.items()]
        return cached(self.options.cache_dir, kind, [METHOD, texts, key], announce)

    def _array(self, kind: str, key: object, compute: Callable[[], np.ndarray]) -> np.ndarray:
        return np.load(self._cached(kind, key, lambda folder: np.save(folder / "array.npy", compute())) / "array.npy")

    def _of_families(self, kind: str, key: object, compute: Callable[[], np.ndarray]) -> np.ndarray:
        return self._array(kind, [self.options.lexicon, self.options.lexicon_size, key], compute)

    @cached_property
    def _matching_key(self) -> object:
        options = self.options
        own = [options.seed, options.lexicon, options.lexicon_size, options.triangles]
        return [own, [source.key for source in self._evidence]]

    @cached_property
    def _lexicon_key(self) -> object:
        return [self._matching_key, self.materials.fingerprints["word_list"]]

    def _check_word_lists(self, known: Mapping[str, Container[str]]) -> None:
        for word_list in self.materials.word_lists:
            word_list.check(known)

    @cached_property
    def _matched(self) -> Path:
        """The lexicon before its corrections, which is the slow part."""

        def build(folder: Path) -> None:
            families = {code: self.families[code] for code in self.languages}
            self._check_word_lists({code: side.forms.index for code, side in families.items()})
            if self.options.lexicon == "vectors":
                induction.by_vectors(families, self._vectors).save(folder)
            else:
                induction.by_counts(families, self._evidence, self.options.seed, self.options.triangles).save(folder)

        return self._cached("lexicon", self._matching_key, build)

    @cached_property
    def lexicon_folder(self) -> Path:
        def build(folder: Path) -> None:
            matched = Lexicon.load(self._matched)
            self._check_word_lists({code: words.index() for code, words in matched.words.items()})
            corrected(matched, self.materials.listed).save(folder)

        return self._cached("corrections", self._lexicon_key, build) if self.materials.listed else self._matched

    @cached_property
    def lexicon(self) -> Lexicon:
        return Lexicon.load(self.lexicon_folder)

    @cached_property
    def verdicts(self) -> list[Verdict]:
        """A few corrected rows do not change them."""

        def build(folder: Path) -> None:
            texts = {code: self.materials.sample(code, COUNTED) for code in self.languages}
            held_out = {code: text.held_out[code] for code, text in self.materials.texts.items()}
            write_json(folder / "verdicts.json", {"pairs": judge(Lexicon.load(self._matched), texts, held_out)})

        folder = self._cached("verdicts", self._matching_key, build)
        return [Verdict(*values) for values in read_json(folder / "verdicts.json")["pairs"]]

    def splitters(self) -> dict[str, WordSplitter]:
        """For a run with no lexicon, which would hold them."""
        return {code: WordSplitter.learn(self.materials.sample(code)) for code in self.languages}

    def codec(self, size: int, whole_words: bool, base: Codec | None = None) -> Codec:
        """With `base`, that tokenizer extended by the languages that it lacks.

        A listed word gets a token of its own, or a translator would take it for an unknown one and copy it.
        """
        codec = self._learnt_codec(size, whole_words, base)
        listed = [word for code in self.languages for word in self._listed_words(code)]
        return codec.with_words(listed) if listed else codec

    def _listed_words(self, code: str) -> list[str]:
        entries = (entries for (source, _), entries in self.materials.listed.items() if source == code)
        return [word for listed in entries for word, _ in listed[:WHOLE_ENTRIES]]

    def _learnt_codec(self, size: int, whole_words: bool, base: Codec | None) -> Codec:
        new = [code for code in self.languages if not base or code not in base.languages]
        if base and not new:
            return base

        def build(folder: Path) -> None:
            sentences = [self.vocabularies[code].split.mark(s) for code in new for s in self._tokenizer_sample(code)]
            Codec.train(sentences, new, size * len(new) // len(self.languages), base, whole_words).save(folder)

        return Codec.load(self._cached("tokenizer", [size, whole_words, base and digest(base.vocab)], build))

    def _tokenizer_sample(self, code: str) -> list[str]:
        return self.materials.sample(code, SAMPLE // 2)

    def _token_stream(self, codec: Codec, code: str) -> np.ndarray:
        def compute() -> np.ndarray:
            sentences = self._tokenizer_sample(code)
            parts = (sentences[i : i + ENCODED_AT_ONCE] for i in range(0, len(sentences), ENCODED_AT_ONCE))
            return np.concatenate([np.fromiter(chain.from_iterable(codec.encode(part)), np.int32) for part in parts])

        return self._array(f"tokens of {code}", digest(codec.vocab), compute)

    def token_counts(self, codec: Codec) -> dict[str, np.ndarray]:
        """How often each language uses each token. Those of a listed word count as used."""
        counts = {code: np.bincount(self._token_stream(codec, code), minlength=len(codec)) for code in self.languages}
        for code, used in counts.items():
            listed = list(chain.from_iterable(codec.encode(self._listed_words(code))))
            used[listed] = used[listed].clip(min=1)
        return counts

    def ties(self, codec: Codec) -> Ties:
        def build(folder: Path) -> None:
            tie_tokens(self.lexicon, codec, self.token_counts(codec)).save(folder)

        return Ties.load(self._cached("ties between tokens", [digest(codec.vocab), self._lexicon_key], build))

    def context_embeddings(self, codec: Codec) -> np.ndarray:
        streams = [self._token_stream(codec, code) for code in self.languages]
        return company_vectors(streams, self.ties(codec).features, self.options.seed)

    def joint_embeddings(self, codec: Codec) -> np.ndarray:
        def compute() -> np.ndarray:
            samples = [self._tokenizer_sample(code) for code in self.languages]
            return embeddings.joint_embeddings(samples, codec, self.options.seed)

        return self._array("fastText embeddings", [digest(codec.vocab), self.options.seed], compute)

    def mapped_embeddings(self, codec: Codec) -> np.ndarray:
        """A token's vector is the mean, by frequency, of the mapped vectors of the words that hold it."""

        def compute() -> np.ndarray:
            spaces = self._vectors.spaces
            table = np.zeros((len(codec), spaces[self.languages[0]].shape[1]), np.float32)
            for code, space in spaces.items():
                heads = self.families[code].heads
                for forms in (heads.forms, [form.capitalize() for form in heads.forms]):
                    for ids, count, vector in zip(codec.encode(forms), heads.counts, space.numpy(), strict=True):
                        table[ids[:-1]] += count * vector
            return table

        return self._array("mapped embeddings", [digest(codec.vocab), self._lexicon_key], compute)
