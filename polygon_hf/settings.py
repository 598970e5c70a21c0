"""Every option of ours, with its one default. Light to import, so that help is quick.

None means that the value is chosen to suit the text, the device and the time (runs/plan.py).
"""

from dataclasses import dataclass, field
from typing import Any, Literal

from polygon_hf.errors import PolygonError

Precision = Literal["auto", "fp32", "bf16", "fp16"]
MAX_BEAMS = 64
LISTS = ("mono", "parallel", "word_list", "embeddings", "dev", "test")  # the options that name files
SETS = ("parallel", "dev", "test")  # those that take several sets of aligned files
NEXT_SET = "+"  # stands between two of them
UNNAMED = "custom"  # a test set
RANGES: dict[str, tuple[float, float]] = {
    **dict.fromkeys(("dropout", "word_drop", "word_blank", "label_smoothing_factor"), (0, 0.9)),
    **dict.fromkeys(
        ("placeholder_rate", "name_rate", "fragment_rate", "trilingual_share", "word_swap", "weight_decay"), (0, 1)
    ),
    **dict.fromkeys(("encoder_layers", "decoder_layers", "num_samples"), (1, 64)),
    **dict.fromkeys(("per_device_train_batch_size", "steps_per_generation", "threads"), (1, 8192)),
    **dict.fromkeys(("sampling_temperature", "language_temperature"), (0.01, 1000)),
    **dict.fromkeys(("logging_steps", "eval_steps", "save_steps", "warmup_steps", "num_train_epochs"), (0, 1e9)),
    **dict.fromkeys(("adam_beta1", "adam_beta2", "adam_epsilon"), (0, 0.999999)),
    **dict.fromkeys(("gradient_accumulation_steps", "per_device_eval_batch_size"), (1, 100_000)),
    **dict.fromkeys(("max_grad_norm", "save_total_limit"), (0, 1e9)),
    "embeddings_limit": (1, 2_000_000),
    "lexicon_size": (10, 20_000),
    "seed": (0, 2**32 - 1),
    "d_model": (4, 4096),
    "ffn_dim": (4, 16_384),
    "vocab_size": (50, 256_000),
    "max_length": (16, 512),
    "word_shuffle": (0, 100),
    "noise_passes": (0, 1e9),
    "max_minutes": (0.05, 1e6),
    "max_steps": (-1, 1e9),
    "learning_rate": (0, 1),
}


def option(default: Any, text: str) -> Any:
    if isinstance(default, list):
        return field(default_factory=list, metadata={"help": text})
    return field(default=default, metadata={"help": text})


@dataclass
class FileOptions:
    encoding: str = option("utf-8", "Encoding of text files that have no byte-order mark.")


@dataclass
class DataOptions(FileOptions):
    """The input, and how the lexicon is made from it."""

    mono: list[str] = option([], "Monolingual text, as LANGUAGE=PATH: a file, a folder or a dataset on the Hub.")
    parallel: list[str] = option([], "Line-aligned files, as en=F fr=F. Repeat the option for more sets.")
    word_list: list[str] = option([], "Bilingual word lists, as en-fr=FILE. A later one overrules an earlier one.")
    embeddings: list[str] = option([], "Pretrained word vectors, as LANGUAGE=FILE.vec.")
    embeddings_limit: int = option(100_000, "Words read from each .vec file.")
    teacher: str | None = option(
        None, "A pretrained multilingual encoder, on the Hub or in a folder, to help the lexicon."
    )
    lexicon: Literal["counts", "vectors"] = option("counts", "Match words by counts of contexts, or by mapped vectors.")
    lexicon_size: int = option(8000, "Families of words of each language that are matched by their contexts.")
    triangles: bool = option(True, "Improve each lexicon with the routes through the other languages.")
    mapping_seed: Literal["identical", "none"] = option(
        "identical", "What starts a mapping of vectors that has no word list."
    )
    cache_dir: str | None = option(None, "Folder for prepared data. Default: $POLYGON_CACHE or ~/.cache/polygon_hf.")
    seed: int = option(42, "Seed of every random choice.")

    def check(self) -> None:
        for name, (low, high) in RANGES.items():
            value = getattr(self, name, None)
            if value is not None and not low <= value <= high:
                raise PolygonError(f"--{name} must be between {low:g} and {high:g}: got {value}.")
        if (width := getattr(self, "d_model", None)) and width % (64 if width > 128 else 4):
            raise PolygonError("--d_model must be a multiple of 64, or up to 128 a multiple of 4.")
        if getattr(self, "max_steps", -1) == 0:
            raise PolygonError("--max_steps must be 1 or more.")


@dataclass
class ModelOptions:
    init_from: str | None = option(None, "A model of ours to train on, or to add languages to.")
    d_model: int | None = option(None, "Width of the model.")
    encoder_layers: int | None = option(None, "Layers in the encoder.")
    decoder_layers: int | None = option(None, "Layers in the decoder.")
    ffn_dim: int | None = option(None, "Width of the feed-forward layers.")
    vocab_size: int | None = option(None, "Most tokens to learn, for all languages together.")
    dropout: float | None = option(None, "Dropout rate.")
    max_length: int = option(128, "Longest sentence in tokens. Longer ones are left out of training.")
    embedding_init: Literal["contexts", "joint", "mapped", "random"] = option(
        "contexts", "Counts of neighbours, joint fastText, mapped word vectors, or none of them."
    )
    lexicon_init: bool = option(True, "Start each token's embedding near those of its translations.")
    tied_embeddings: bool = option(True, "Keep them near all through training, and score a sample of the tokens.")
    freeze_encoder_embeddings: bool = option(False, "Give the encoder its own embeddings, and keep them fixed.")

    @property
    def ties_embeddings(self) -> bool:
        return self.lexicon_init and self.tied_embeddings and not self.freeze_encoder_embeddings


@dataclass
class ObjectiveOptions:
    """A weight is a number, or a schedule of PROGRESS:VALUE points, such as 0:1,0.3:0.1."""

    warm_start: str = option("0:1,0.2:1,0.35:0.2", "Share of back-translations that the lexicon makes, not the model.")
    back_translation_weight: str = option("1", "Weight of back-translation (Eq. 1).")
    denoising_weight: str = option("0.05", "Weight of denoising (Eq. 2): beta.")
    trilingual_weight: str = option("1", "Weight of the trilingual loss (Eq. 9): gamma.")
    trilingual_form: Literal["routed", "anchored", "paper"] = option(
        "routed", "Strong routes teach weak edges; edges choose for all routes; or Eq. 8 as it stands."
    )
    trilingual_share: float = option(0.4, "Sentences for the anchored and paper forms, as a share of the batch.")
    num_samples: int = option(1, "Importance samples for Eq. 7: K.")
    sampling_temperature: float = option(0.7, "Temperature of the importance samples.")
    parallel_weight: str | None = option(None, "Weight of the parallel text.")
    adversarial_weight: str = option("0", "Weight of the loss that hides the language in the encoder's states.")
    alternate_objectives: bool = option(False, "Train on one objective a step, in turn.")
    word_drop: float = option(0.05, "Noise: chance that a word is dropped.")
    word_blank: float = option(0.0, "Noise: chance that a word is hidden.")
    word_shuffle: int = option(2, "Noise: furthest that a word moves.")
    word_swap: float = option(0.0, "Noise: swaps of neighbours, per word.")
    noise_passes: float = option(
        6.0, "Passes over the text in which the warm start's noise rises from none, if many words are rare."
    )
    noisy_back_translation: bool = option(False, "Add the noise to the model's back-translations too.")
    placeholder_rate: float = option(0.05, "Share of sentences with a placeholder, which teaches the model to copy.")
    name_rate: float = option(0.08, "Share of the warm start's sentences with an invented word, to be copied.")
    fragment_rate: float = option(0.08, "Share of them that are cut down to a word or a few.")
    language_temperature: float = option(3.0, "A language is drawn in proportion to its size ** (1 / this).")
    label_smoothing_factor: float = option(0.0, "Label smoothing, over the tokens that a step scores.")


@dataclass
class PolygonOptions(ObjectiveOptions, ModelOptions, DataOptions):
    output_dir: str | None = option(None, "The run's folder, which becomes the model.")
    preset: str | None = option(None, "A published system to run; see docs/method.md.")
    dev: list[str] = option([], "Line-aligned files, as en=F fr=F, that pick the checkpoint. Repeat for more sets.")
    test: list[str] = option([], "Line-aligned files, as en=F fr=F, to score at the end. Repeat for more sets.")
    test_name: list[str] = option([], f"Name of the test sets, or one name for each. Default: {UNNAMED}.")
    keep_samples: bool = option(
        False, "Keep sample translations, and those of --test, in the run's folder. They show sentences of your text."
    )
    lowercase: bool = option(False, "Score --dev and --test in lower case.")
    max_minutes: float | None = option(
        None, "Time for the whole run. The schedule is fitted to it; raise it to train on."
    )
    max_steps: int = option(-1, "Steps to train for. -1 chooses.")
    num_train_epochs: float = option(0.0, "Passes over the text, in place of --max_steps.")
    per_device_train_batch_size: int | None = option(None, "Mean sentences a step; steps are cut by token count.")
    steps_per_generation: int = option(16, "Batches whose translations are made in one call.")
    precision: Precision = option("auto", "auto is bf16 where the processor has it.")
    threads: int | None = option(None, "CPU threads of each process. Default: its share of the cores.")
    muon: bool = option(True, "Update weight matrices with Muon, and the rest with AdamW. If false, --optim applies.")
    learning_rate: float | None = option(None, "Peak learning rate.")
    warmup_steps: float = option(0.04, "Warm-up: steps, or below 1 a share of the run.")
    adam_beta2: float = option(0.98, "Adam's second decay rate.")
    weight_decay: float = option(0.05, "Weight decay.")
    logging_steps: float = option(0.02, "Interval of logs: steps, or below 1 a share of the run.")
    eval_steps: float = option(0.1, "Interval of checks and sample translations.")
    save_steps: float = option(0.1, "Interval of checkpoints.")
    save_total_limit: int | None = option(1, "Checkpoints to keep.")
    word_by_word_only: bool = option(False, "Stop after the lexicon. The run then translates word by word.")
    hub_private_repo: bool = option(True, "With --push_to_hub, whether the repository is private.")


@dataclass
class SearchOptions:
    num_beams: int = option(4, "Width of the beam. 1 is greedy search.")
    length_penalty: float = option(1.0, "Higher values favour longer translations.")
    temperature: float = option(0.0, "Above 0, sample at this temperature and do not search.")
    max_new_tokens: int | None = option(
        None, "Most tokens in a translated sentence. Default: 3 times the source's, plus 10."
    )
    via: str | None = option(None, "Translate by way of this language.")

    def check(self, n_best: int = 1) -> None:
        if not (0 < self.num_beams <= MAX_BEAMS and 0 < n_best <= MAX_BEAMS):
            raise PolygonError(f"num_beams and n_best must be between 1 and {MAX_BEAMS}.")
        if not self.temperature >= 0 or (self.max_new_tokens is not None and self.max_new_tokens < 2):
            raise PolygonError("temperature must be 0 or more, and max_new_tokens 2 or more.")


@dataclass
class EngineOptions:
    device: str | None = option(None, "cpu or cuda. Default: a GPU if there is one.")
    precision: Literal[Precision, "int8"] = option(
        "auto", "auto is int8 for a large model on an x86 CPU, else as in training."
    )
    batch_size: int | None = option(None, "Sentences decoded together. Default: chosen by length.")
