"""Reads and checks everything that the user gave a run."""

from dataclasses import dataclass
from typing import Any

from polygon_hf.bootstrap.materials import Materials
from polygon_hf.errors import PolygonError
from polygon_hf.evaluation.sets import AlignedSet, read_test_sets
from polygon_hf.model.loading import WEIGHTS, StoredModel, load_model, locate
from polygon_hf.record import RECORD, Record
from polygon_hf.settings import PolygonOptions
from polygon_hf.storage import digest, file_digest
from polygon_hf.text.screening import lines_in_training
from polygon_hf.text.sources import parse_sets, read_aligned
from polygon_hf.text.tokenizer import Codec

MIN_SENTENCES = 20
MEASURED = 10_000  # sentences of each language whose tokens are counted


@dataclass(frozen=True)
class Inputs:
    materials: Materials
    base: StoredModel | None  # of --init_from
    dev: list[dict[str, list[str]]]
    tests: list[AlignedSet]
    fingerprints: dict[str, str]  # of whatever shapes the weights

    def corpus_facts(self) -> dict[str, dict[str, Any]]:
        return {
            name: {"sentences": len(text), "dropped": text.dropped} for name, text in self.materials.corpora.items()
        }


def read_inputs(options: PolygonOptions) -> Inputs:
    base = load_model(options.init_from) if options.init_from else None
    materials = Materials(options)
    for code, text in materials.texts.items():
        if (count := len(text) + len(text.held_out[code])) < MIN_SENTENCES:
            raise PolygonError(f"{code} has {count} usable sentences. At least {MIN_SENTENCES} are needed.")
    if base and (missing := [code for code in base.codec.languages if code not in materials.languages]):
        raise PolygonError(f"--init_from: give text for {', '.join(missing)} too, or the model would forget it.")
    known, tables = materials.languages, [text.table for text in materials.corpora.values()]
    dev = [read_aligned(files, "dev", options.encoding, known) for files in parse_sets(options.dev, "dev")]
    tests = read_test_sets(options.test, options.test_name, options.encoding, known)
    if any(texts.get(code) == lines for texts in dev for test in tests for code, lines in test.texts.items()):
        raise PolygonError("--dev and --test are the same text. A set that picks the checkpoint cannot also test it.")
    for texts in dev:
        lines_in_training("dev", texts, tables)
    for test in tests:
        test.in_training = lines_in_training("test", test.texts, tables)
    fingerprints = materials.fingerprints | {name: text.origin for name, text in materials.corpora.items()}
    fingerprints["word_list"] = digest([word_list.origin for word_list in materials.word_lists])
    for number, texts in enumerate(dev, 1):
        fingerprints |= {f"dev {code}" + f" {number}" * (number > 1): digest(lines) for code, lines in texts.items()}
    if options.init_from:
        fingerprints["init_from"] = file_digest(locate(options.init_from) / WEIGHTS)
    return Inputs(materials, base, dev, tests, fingerprints)


def count_too_long(materials: Materials, codec: Codec, max_length: int) -> dict[str, int]:
    """By language, the sentences that training leaves out. In a large text, they are counted in a sample."""
    counts = {}
    for code, text in materials.texts.items():
        encoded = codec.encode(text.sample(code, MEASURED))
        counts[code] = round(sum(len(ids) >= max_length for ids in encoded) * len(text) / len(encoded))
    return counts


def supervision(options: PolygonOptions, materials: Materials) -> list[str]:
    """Whatever a run uses besides monolingual text, in the words of its card."""
    teacher = materials.teacher
    used = {
        "parallel text": options.parallel,
        "a bilingual word list": options.word_list,
        "pretrained word vectors": options.embeddings,
        f"the pretrained model {teacher and teacher.name} as a teacher for its lexicon": teacher,
        "an earlier model as its start": options.init_from,
        "a parallel development set to pick the checkpoint": options.dev,
    }
    return [name for name, given in used.items() if given]


def lineage(options: PolygonOptions) -> list[dict[str, Any]]:
    """The runs behind --init_from, oldest first. A model with no record, as on the Hub, has an empty entry."""
    if not options.init_from:
        return []
    folder = locate(options.init_from)
    if not (folder / RECORD).exists():
        return [{}]
    parent = Record.load(folder)
    unknown: list[dict[str, Any]] = [{}] if "init_from" in parent.data else []
    facts = {name: getattr(parent, name) for name in ("languages", "corpora", "supervision", "training")}
    return [*(parent.lineage or unknown), facts]
