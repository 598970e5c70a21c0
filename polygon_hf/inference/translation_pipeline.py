"""A translation pipeline over stock `generate`, with the interface of the one in transformers 4.

This file is copied into every model for `trust_remote_code=True`, so it imports nothing from polygon_hf.
"""

import re
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

from transformers import Pipeline

CHUNK = 4096  # texts of a dataset that are translated together


class StockTranslationPipeline(Pipeline):
    _load_tokenizer = True
    _load_processor = _load_image_processor = _load_video_processor = _load_feature_extractor = False

    def _sanitize_parameters(self, **options: Any) -> tuple[dict[str, Any], dict[str, Any], dict[str, Any]]:
        options |= options.pop("generate_kwargs", None) or {}
        for unused in ("truncation", "clean_up_tokenization_spaces", "return_text", "num_workers"):
            options.pop(unused, None)
        return {}, options, {}

    def __call__(self, inputs: Any, **options: Any) -> Any:
        """A list of results for a string or a list, and an iterator for a dataset or a generator."""
        named = re.fullmatch(r"translation_(.+)_to_(.+)", self.task or "")
        defaults = {"src_lang": named and named[1], "tgt_lang": named and named[2], "batch_size": self._batch_size}
        options = defaults | self._forward_params | self._sanitize_parameters(**options)[1]
        if isinstance(inputs, str):
            return next(self._results([inputs], options))
        results = self._results(inputs, options)
        if isinstance(inputs, list | tuple):
            return [result[0] if options.get("num_return_sequences", 1) == 1 else result for result in results]
        return results

    def _results(self, inputs: Iterable[str], options: dict[str, Any]) -> Iterator[list[dict[str, Any]]]:
        options, inputs = dict(options), iter(inputs)
        target, tensors = options.pop("tgt_lang"), options.pop("return_tensors", False)
        while texts := list(islice(inputs, CHUNK)):
            if not all(isinstance(text, str) for text in texts):
                raise ValueError("The inputs must be strings. For a dataset, pass KeyDataset(dataset, column).")
            jobs = [(target, text) if target else self._split_prefix(text) for text in texts]
            done = {
                language: iter(self.translate([text for code, text in jobs if code == language], language, **options))
                for language in dict(jobs)
            }
            for language, _ in jobs:
                yield [self._result(text, tensors) for text in next(done[language])]

    def _result(self, text: str, tensors: bool) -> dict[str, Any]:
        if tensors and self.tokenizer:
            return {"translation_token_ids": self.tokenizer(text, return_tensors="pt").input_ids[0]}
        return {"translation_text": text}

    def _split_prefix(self, text: str) -> tuple[str, str]:
        if not (prefixed := re.fullmatch(r">>([\w-]+)<< ?(.*)", text, re.DOTALL)):
            raise ValueError(f"Pass tgt_lang, one of {', '.join(self.model.config.languages)}.")
        return prefixed[1], prefixed[2]

    def translate(
        self, texts: list[str], tgt_lang: str, src_lang: str | None, batch_size: int | None, **options: Any
    ) -> list[list[str]]:
        """The translations of each text, which should be one sentence."""
        assert self.tokenizer
        languages, size, count = self.model.config.languages, batch_size or 16, options.get("num_return_sequences", 1)
        for code in {src_lang or tgt_lang, tgt_lang} - set(languages):
            raise ValueError(f"Unknown language code {code}. This model has {', '.join(languages)}.")
        tag, results = self.tokenizer.convert_tokens_to_ids(f">>{tgt_lang}<<"), []
        for start in range(0, len(texts), size):
            rows = self.tokenizer(texts[start : start + size], split_special_tokens=True).input_ids
            if max(map(len, rows)) >= self.model.config.max_position_embeddings:
                raise ValueError("A text is too long. Pass one sentence at a time, or install polygon_hf.")
            results += self.postprocess(self._forward(self.preprocess([[tag, *row] for row in rows]), **options))
        return [
            results[i * count : (i + 1) * count] if any(map(str.isalnum, text)) else [text] * count
            for i, text in enumerate(texts)
        ]

    def preprocess(self, rows: Any, **_: Any) -> Any:
        assert self.tokenizer
        return self.tokenizer.pad({"input_ids": rows}, return_tensors="pt").to(self.device)

    def _forward(self, inputs: Any, **options: Any) -> Any:
        return self.model.generate(**inputs, **options)

    def postprocess(self, outputs: Any, **_: Any) -> Any:
        assert self.tokenizer
        return self.tokenizer.batch_decode(outputs, skip_special_tokens=True)
