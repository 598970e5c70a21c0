"""One run in its folder: the checks before training, and the files after it."""

import platform
import time
from pathlib import Path

import torch
from filelock import FileLock

from polygon_hf.bootstrap.start import Start
from polygon_hf.bootstrap.word_by_word import WordByWord
from polygon_hf.errors import PolygonError
from polygon_hf.evaluation.metrics import Translate, score_directions
from polygon_hf.hub.push import Repository
from polygon_hf.model.loading import WEIGHTS, load_model, locate
from polygon_hf.record import RECORD, Record, direction, outputs_path
from polygon_hf.storage import digest, file_digest, write_text
from polygon_hf.text.sources import read_aligned
from polygon_hf.training import folder, plan
from polygon_hf.training.arguments import PolygonTrainingArguments
from polygon_hf.training.preparation import inherited_settings
from polygon_hf.training.ranks import together, use_threads
from polygon_hf.training.schedules import Schedule

MIN_SENTENCES = 20


class Run:
    """Making one checks all input, takes the folder, and fills the open settings of `args`."""

    def __init__(self, args: PolygonTrainingArguments) -> None:
        assert args.output_dir
        self.args, self.folder, self.main = args, Path(args.output_dir), args.process_index == 0
        self.lock: FileLock | None = None
        self.repository: Repository | None = None
        settings = args.settings()
        for name, value in settings.items():
            if (name.endswith("_weight") or name == "warm_start") and value is not None:
                Schedule(value, name)
        if not args.init_from:  # a quick answer before the text is read
            folder.earlier_run(self.folder, settings)
        use_threads(args.threads)
        self.base = load_model(args.init_from) if args.init_from else None
        self.start = Start(args)
        languages = self.start.languages
        for code, text in self.start.texts.items():
            if len(text) < MIN_SENTENCES:
                raise PolygonError(f"{code} has {len(text)} usable sentences. At least {MIN_SENTENCES} are needed.")
        if self.base:
            for name, value in inherited_settings(args, self.base, languages).items():
                setattr(args, name, value)
                settings[name] = value
        self.dev = read_aligned(args.dev, "dev", args.encoding, languages) if args.dev else {}
        self.test = read_aligned(args.test, "test", args.encoding, languages) if args.test else {}
        if any(self.dev.get(code) == lines for code, lines in self.test.items()):
            raise PolygonError(
                "--dev and --test are the same text. A set that picks the checkpoint cannot also test it."
            )
        data = self.start.fingerprints | {f"dev {code}": digest(lines) for code, lines in self.dev.items()}
        if args.init_from:
            data["init_from"] = file_digest(locate(args.init_from) / WEIGHTS)
        fresh = Record(languages, settings, data, plan.choose(args, self.start), supervision=self._supervision())
        fresh.corpora = {name: {"sentences": len(c), "dropped": c.dropped} for name, c in self.start.corpora.items()}
        together(lambda: self._open(fresh) if self.main else None)
        if not (self.folder / RECORD).exists():
            raise PolygonError(f"{self.folder} must be on a file system that all machines share.")
        self.record = Record.load(self.folder)
        for name, value in self.record.chosen.items():
            setattr(args, name, value)

    def _open(self, fresh: Record) -> None:
        if self.args.push_to_hub:
            self.open_repository()
        self.lock = folder.claim(self.folder)
        try:
            if not folder.earlier_run(self.folder, fresh.settings, fresh.data):
                fresh.save(self.folder)
        except PolygonError:
            self.close()
            raise

    def open_repository(self) -> Repository:
        args = self.args
        name = args.hub_model_id or self.folder.resolve().name
        self.repository = Repository(name, args.hub_private_repo is not False, args.hub_token, args.hub_revision)
        return self.repository

    def _supervision(self) -> list[str]:
        args = self.args
        used = {
            "parallel text": args.parallel,
            "a bilingual word list": args.word_list,
            "pretrained word vectors": args.embeddings,
            "an earlier model as its start": args.init_from,
            "a parallel development set to pick the checkpoint": args.dev,
        }
        return [name for name, given in used.items() if given]

    def score(self, translate: Translate, beams: int | None, word_by_word: WordByWord | None) -> None:
        """Score --test once."""

        def translate_and_keep(sentences: list[str], source: str, target: str) -> list[str]:
            outputs = translate(sentences, source, target)
            if self.main:
                write_text(
                    outputs_path(self.folder, direction(source, target)), "".join(f"{line}\n" for line in outputs)
                )
            return outputs

        if self.test:
            self.record.set_test(
                self.args.test_name, score_directions(translate_and_keep, self.test, self.args.lowercase), beams
            )
            if word_by_word:
                self.record.word_by_word = score_directions(word_by_word.translate, self.test, self.args.lowercase)

    def word_by_word_only(self, started: float) -> Record:
        if not self.record.finished:
            translator = WordByWord(self.start.lexicon())
            self.score(translator.translate, None, None)
            minutes = (time.time() - started) / 60
            self.record.training = {"steps": 0, "minutes": minutes, "hardware": self.hardware(), "parameters": 0}
            self.record.finished = True
            if self.main:
                translator.lexicon.write_tables(self.folder / folder.LEXICON)
                self.record.save(self.folder)
        self.close()
        return self.record

    def hardware(self) -> str:
        args = self.args
        if args.device.type == "cuda":
            device = torch.cuda.get_device_name(args.device)
        else:
            device = f"{torch.get_num_threads()}-thread {platform.machine()} CPU"
        return f"{args.world_size} x {device}, {str(args.dtype).removeprefix('torch.')}"

    def close(self) -> None:
        if self.lock:
            self.lock.release()
