"""pipeline("translation") for transformers 5, which removed its own. Importing this module registers it."""

import re
from collections.abc import Sequence
from dataclasses import fields
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import torch
from transformers import AutoModelForSeq2SeqLM, pipelines

from polygon_hf.inference.files import write_model
from polygon_hf.inference.glossary import Glossary, Lists
from polygon_hf.inference.translation_pipeline import StockTranslationPipeline
from polygon_hf.inference.translator import Translator
from polygon_hf.model.device import PRECISIONS
from polygon_hf.model.engine import Hypothesis
from polygon_hf.model.loading import StoredModel
from polygon_hf.model.search import Strategy
from polygon_hf.settings import SearchOptions
from polygon_hf.storage import FORMAT_KEY, check_format
from polygon_hf.text.tokenizer import EOS_ID, Codec

TASK = "translation"


class TranslationPipeline(StockTranslationPipeline):
    """Runs `Translator`. Options that the engine lacks, such as top_p, are served by stock `generate`."""

    def __init__(
        self, model: Any, *args: Any, precision: str = "auto", glossary: Lists | None = None, **options: Any
    ) -> None:
        check_format(getattr(model.config, FORMAT_KEY, None), f"The model {model.name_or_path}")
        super().__init__(model, *args, **options)
        reduced = {dtype: name for name, dtype in PRECISIONS.items() if dtype != torch.float32}
        self.precision = reduced.get(model.dtype, precision)
        self.glossary = None if glossary is None else Glossary(glossary, model.config.languages)

    @cached_property
    def translator(self) -> Translator:
        assert self.tokenizer
        stored = StoredModel.of(self.model, Codec(self.tokenizer.backend_tokenizer))
        return Translator(stored, self.device, self.precision, glossary=self.glossary)

    def translate(
        self, texts: list[str], tgt_lang: str, src_lang: str | None, batch_size: int | None, **options: Any
    ) -> list[list[str]]:
        count, temperature = options.pop("num_return_sequences", 1), options.pop("temperature", 1.0)
        if max_length := options.pop("max_length", None):
            options.setdefault("max_new_tokens", max_length - 1)
        search = {f.name: options.pop(f.name) for f in fields(SearchOptions) if f.name in options}
        search.setdefault("num_beams", self.model.generation_config.num_beams or 1)
        search["temperature"] = temperature if options.pop("do_sample", False) else 0.0
        search["glossary"] = options.pop("glossary", None)
        self.translator.engine.batch_size = batch_size
        generate = partial(self._stock_generate, options) if options else None
        found = self.translator.n_best(texts, src_lang, tgt_lang, count, generate, **search)
        return [[best[min(i, len(best) - 1)].text for i in range(count)] for best in found]

    def _stock_generate(
        self, options: dict[str, Any], sources: Sequence[list[int]], limits: Sequence[int], strategy: Strategy
    ) -> list[list[Hypothesis]]:
        search: dict[str, Any] = {"num_beams": strategy.beams, "num_return_sequences": strategy.beams}
        if strategy.temperature:
            search |= {"num_beams": 1, "do_sample": True, "temperature": strategy.temperature}
        elif strategy.beams > 1:
            search["length_penalty"] = strategy.length_penalty
        results = []
        for source, limit in zip(sources, limits, strict=True):
            rows = self._forward(self.preprocess([source]), max_length=limit + 1, **search, **options).tolist()
            results.append([Hypothesis([*row[1:], EOS_ID], 0.0) for row in rows])
        return results

    def save_pretrained(self, save_directory: Any, **_: Any) -> None:
        write_model(Path(save_directory), self.model, self.translator.codec)


class _Aliases(dict[str, str]):
    """Answers for every translation_xx_to_yy."""

    def __contains__(self, task: object) -> bool:
        return super().__contains__(task) or bool(re.fullmatch(rf"{TASK}_.+_to_.+", str(task)))

    def __missing__(self, task: str) -> str:
        return TASK


def _register() -> None:
    """The only place that touches the internals of transformers' registry."""
    registry = pipelines.PIPELINE_REGISTRY
    getattr(pipelines, "REMOVED_TASKS", {}).pop(TASK, None)
    registry.register_pipeline(TASK, TranslationPipeline, pt_model=AutoModelForSeq2SeqLM, type="text")
    registry.task_aliases = _Aliases(registry.task_aliases)


_register()
