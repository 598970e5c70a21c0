"""The joint BPE tokenizer.

Layout: </s> is 0, then <unk> (never produced), 256 bytes for unseen characters, the learnt tokens,
the language tokens, and <pad> last.
"""

import json
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, Self

import regex
from tokenizers import AddedToken, Regex, Tokenizer, decoders, normalizers, pre_tokenizers, processors
from tokenizers.models import BPE
from tokenizers.trainers import BpeTrainer

from polygon_hf.errors import PolygonError
from polygon_hf.text.splitting import UNSPACED_RUN
from polygon_hf.text.words import BLANK, PLACEHOLDERS

EOS, UNK, PAD = "</s>", "<unk>", "<pad>"
EOS_ID = 0
FILE = "tokenizer.json"
BYTES = [f"<0x{byte:02X}>" for byte in range(256)]
# A letter after punctuation gets this joiner and a space, so "eau" is the same token in "l'eau" and "une eau".
JOINER = "\x1f"
_SYMBOL = r"[^\s\p{L}\p{M}\p{N}]"
_NEEDS_JOINER = rf"(?<={_SYMBOL})(?=\p{{L}})|(?<={JOINER})"
LONGEST_WORD = 40
_PIECE = rf" \p{{L}}{{1,2}}['’]{JOINER}| ?[\p{{L}}\p{{M}}]{{1,{LONGEST_WORD}}}| ?\p{{N}}| ?{_SYMBOL}{JOINER}?|\s"
_RESERVED = PLACEHOLDERS + BLANK
_LETTERS = regex.compile(r"[\p{L}\p{M}]+")
PIECES = 6000  # beside whole words. More make rare words shorter, but each piece is then seen less.


def language_token(language: str) -> str:
    return f">>{language}<<"


def _empty(model: BPE) -> Tokenizer:
    tokenizer = Tokenizer(model)
    tokenizer.normalizer = normalizers.Sequence(
        [
            normalizers.NFC(),
            normalizers.Strip(),
            normalizers.Replace(Regex(_NEEDS_JOINER), JOINER + " "),
            normalizers.Prepend(" "),
        ]
    )
    tokenizer.pre_tokenizer = pre_tokenizers.Split(Regex(_PIECE), "isolated")
    tokenizer.decoder = decoders.Sequence(
        [decoders.ByteFallback(), decoders.Fuse(), decoders.Replace(JOINER + " ", ""), decoders.Strip(" ", 1, 0)]
    )
    return tokenizer


def _learn(sentences: Sequence[str], size: int) -> dict[str, Any]:
    # The trainer would break ties between equally rare characters at random, so choose the alphabet here.
    frequent = Counter("".join(sentences)).most_common(max(size // 2, 100))
    alphabet = sorted({character for character, _ in frequent if character != "\t"} | {" ", JOINER, *_RESERVED})
    tokenizer = _empty(BPE())
    trainer = BpeTrainer(
        vocab_size=size, min_frequency=2, initial_alphabet=alphabet, limit_alphabet=len(alphabet), show_progress=False
    )
    tokenizer.train_from_iterator(sentences, trainer)
    return json.loads(tokenizer.to_str())["model"]


def _can_be_whole(word: str) -> bool:
    return not UNSPACED_RUN.search(word) and len(word) <= LONGEST_WORD


def _learn_with_words(sentences: Sequence[str], size: int) -> dict[str, Any]:
    """A few pieces, and then the commonest words whole, without the steps by which merges would reach them.

    A word comes in each letter case that the text has for it. Scripts without spaces need merges for all their words.
    """
    counts = Counter(word for sentence in sentences for word in _LETTERS.findall(sentence))
    spaced = [word for word in counts if _can_be_whole(word)]
    in_any_case: Counter[str] = Counter()
    for word in spaced:
        in_any_case[word.lower()] += counts[word]
    unspaced_share = 1 - in_any_case.total() / max(counts.total(), 1)
    model = _learn(sentences, min(size, PIECES + int(unspaced_share * size / 2)))
    repeated = [word for word in spaced if in_any_case[word.lower()] > 1 and " " + word not in model["vocab"]]
    repeated.sort(key=lambda word: -in_any_case[word.lower()])
    kept = sorted(repeated[: max(0, size - len(model["vocab"]))], key=lambda word: -counts[word])
    model["vocab"] |= {" " + word: number for number, word in enumerate(kept, len(model["vocab"]))}
    return model


class Codec:
    """Text to ids and back. Text that looks like a special token stays text."""

    def __init__(self, tokenizer: Tokenizer) -> None:
        self.backend = Tokenizer.from_str(tokenizer.to_str())
        self.backend.encode_special_tokens = True
        self.backend.no_padding()
        self.backend.no_truncation()
        self.vocab: dict[str, int] = tokenizer.get_vocab()
        self.tokens = sorted(self.vocab, key=self.vocab.__getitem__)
        special = [token.content for _, token in sorted(tokenizer.get_added_tokens_decoder().items())]
        self.languages = {token[2:-2]: self.vocab[token] for token in special if token.startswith(">>")}

    @classmethod
    def load(cls, folder: Path) -> Self:
        return cls(Tokenizer.from_str((folder / FILE).read_text(encoding="utf-8")))

    @classmethod
    def train(
        cls,
        sentences: Sequence[str],
        languages: Iterable[str],
        size: int,
        base: Self | None = None,
        whole_words: bool = False,
    ) -> Self:
        """Learn about `size` tokens. With `base`, keep all its tokens and merges, and add the new ones after them."""
        models = [json.loads(base.backend.to_str())["model"]] if base else []
        whole_words = whole_words or any(model["ignore_merges"] for model in models)
        models.append((_learn_with_words if whole_words else _learn)(sentences, size))
        return cls._join(models, [*(base.languages if base else ()), *languages], whole_words)

    def with_words(self, phrases: Iterable[str]) -> Self:
        """With a token for each word and letter of `phrases`, if this tokenizer has whole words."""
        own = json.loads(self.backend.to_str())["model"]
        words = dict.fromkeys(word for phrase in phrases for word in _LETTERS.findall(phrase))
        wanted = [*dict.fromkeys("".join(words)), *(" " + word for word in words if _can_be_whole(word))]
        new = [token for token in wanted if token not in self.vocab]
        if not (new and own["ignore_merges"]):
            return self
        added = {"vocab": {token: number for number, token in enumerate(new)}, "merges": []}
        return self._join([own, added], self.languages, whole_words=True)

    @classmethod
    def _join(cls, models: Sequence[dict[str, Any]], languages: Iterable[str], whole_words: bool) -> Self:
        """The tokens and merges of all `models`, in our layout."""
        tags = [language_token(code) for code in dict.fromkeys(languages)]
        last = [*tags, PAD]
        learnt = [token for model in models for token in sorted(model["vocab"], key=model["vocab"].get)]
        tokens = [EOS, UNK, *BYTES, *(" " + mark for mark in _RESERVED), *(t for t in learnt if t not in last), *last]
        merges = [*((" ", mark) for mark in _RESERVED), *(tuple(pair) for model in models for pair in model["merges"])]
        vocab = {token: i for i, token in enumerate(dict.fromkeys(tokens))}
        tokenizer = _empty(
            BPE(vocab, list(dict.fromkeys(merges)), unk_token=UNK, byte_fallback=True, ignore_merges=whole_words)
        )
        tokenizer.add_special_tokens([AddedToken(token, normalized=False) for token in (EOS, UNK, *last)])
        tokenizer.post_processor = processors.TemplateProcessing(single=f"$A {EOS}", special_tokens=[(EOS, EOS_ID)])
        return cls(tokenizer)

    def save(self, folder: Path) -> None:
        """Write a tokenizer that transformers 4 and 5 both load."""
        (folder / FILE).write_text(self.backend.to_str(), encoding="utf-8")
        config = {
            "tokenizer_class": "PreTrainedTokenizerFast",
            "eos_token": EOS,
            "unk_token": UNK,
            "pad_token": PAD,
            "clean_up_tokenization_spaces": False,
            "model_input_names": ["input_ids", "attention_mask"],
        }
        (folder / "tokenizer_config.json").write_text(json.dumps(config, indent=2))

    def __len__(self) -> int:
        return len(self.vocab)

    def tag(self, language: str) -> int:
        if language not in self.languages:
            raise PolygonError(f"Unknown language code {language}. This model has {', '.join(self.languages)}.")
        return self.languages[language]

    def encode(self, sentences: Sequence[str]) -> list[list[int]]:
        """Ids of each sentence, ending with </s>."""
        return [encoding.ids for encoding in self.backend.encode_batch_fast(sentences)]

    def decode(self, rows: Sequence[Sequence[int]]) -> list[str]:
        return [text.replace(JOINER, "") for text in self.backend.decode_batch(rows)]
