"""One measurement in a process of its own: `workloads.py NAME JSON`. Prints its result as JSON."""

import json
import statistics
import sys
import tempfile
import time
from itertools import islice
from random import Random

import torch

from polygon_hf.model.device import tune_process
from polygon_hf.text.reading import read_lines

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


def now() -> float:
    if DEVICE == "cuda":
        torch.cuda.synchronize()
    return time.perf_counter()


def stock_model(model: str):
    from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

    return AutoModelForSeq2SeqLM.from_pretrained(model).to(DEVICE), AutoTokenizer.from_pretrained(model)


def train_ours(**settings) -> dict:
    """From before the first step to after the last, so kernel compilation and graph capture count."""
    from transformers import TrainerCallback

    from polygon_hf import PolygonTrainer, PolygonTrainingArguments

    times = []

    class Clock(TrainerCallback):
        def on_train_begin(self, *_, **__):
            times.append(now())

        def on_step_end(self, args, state, *_, **__):
            if state.global_step == steps:
                if state.is_world_process_zero:
                    seconds, sentences = now() - times[0], steps * args.per_device_train_batch_size * args.world_size
                    print(json.dumps({"rate": sentences / seconds, "step": seconds / steps}), flush=True)
                raise SystemExit

    steps = settings.pop("steps")
    with tempfile.TemporaryDirectory() as folder:
        fixed = {"output_dir": folder, "max_steps": 100_000, "eval_steps": 0, "save_steps": 0}
        PolygonTrainer(PolygonTrainingArguments(**fixed | settings), [Clock()]).train()
    raise AssertionError("training ended early")


def train_baseline(loop: str, model: str, mono: list[str], batch: int, steps: int, precision: str) -> dict:
    """Greedy decoding, then forward and backward on back-translated and denoised batches of like length."""
    from baselines import Lean, Stock

    from polygon_hf.text.noise import Noise

    network, tokenizer = stock_model(model)
    for stack in (network.get_encoder(), network.get_decoder()):
        stack.embed_positions.requires_grad_(False)
    optimizer = torch.optim.AdamW([p for p in network.parameters() if p.requires_grad], 1e-5, fused=True)
    random, noise, batches = Random(0), Noise(0.05, 0, 2), []
    files = dict(item.split("=", 1) for item in mono)
    for (code, path), other in zip(files.items(), reversed(files), strict=True):
        lines = random.sample(list(islice(read_lines(path), 50_000)), batch * steps // 2)
        lines.sort(key=lambda line: len(tokenizer(line).input_ids))
        batches += [(code, other, lines[i : i + batch]) for i in range(0, len(lines), batch)]
    random.shuffle(batches)

    def encode(texts):
        return tokenizer(texts, return_tensors="pt", padding=True).to(DEVICE)

    baseline = {"stock": Stock, "lean": Lean}[loop](network)
    start = now()
    for code, other, lines in batches:
        with torch.autocast(DEVICE, torch.bfloat16, precision == "bf16"), torch.no_grad():
            inputs = encode([f">>{other}<< {line}" for line in lines])
            generated = baseline.generate(inputs, inputs.input_ids.shape[1] * 3 // 2 + 6)
        labels = encode(lines).input_ids
        noised = [" ".join(noise(line.split(), random)) for line in lines]
        for sources in (tokenizer.batch_decode(generated, skip_special_tokens=True), noised):
            with torch.autocast(DEVICE, torch.bfloat16, precision == "bf16"):
                loss = baseline.loss(encode([f">>{code}<< {source}" for source in sources]), labels)
            loss.backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        optimizer.step()
        optimizer.zero_grad()
    return {"rate": batch * len(batches) / (now() - start)}


def translator(system: str, model: str, precision: str, source: str, target: str):
    """A function from lines to lines, with a beam of 4."""
    if system == "Translator":
        from polygon_hf import Translator

        ours = Translator(model, DEVICE, precision)
        return lambda lines: ours.translate(lines, source, target)
    if system == "pipeline":
        from transformers import pipeline

        pipe = pipeline("translation", model=model, src_lang=source, tgt_lang=target, device=DEVICE)
        return lambda lines: [result["translation_text"] for result in pipe(lines)]
    if system == "CTranslate2":
        import with_ctranslate2

        many, one = (with_ctranslate2.translator(model, target, DEVICE, many) for many in (True, False))
        return lambda lines: (many if len(lines) > 1 else one)(lines)
    network, tokenizer = stock_model(model)
    network.to(torch.bfloat16 if precision == "bf16" else torch.float32)
    size = 32 if DEVICE == "cpu" else 256

    def with_generate(lines):
        order, outputs = sorted(range(len(lines)), key=lambda i: len(tokenizer(lines[i]).input_ids)), {}
        for part in (order[i : i + size] for i in range(0, len(order), size)):
            inputs = tokenizer([f">>{target}<< {lines[i]}" for i in part], return_tensors="pt", padding=True).to(DEVICE)
            found = network.generate(**inputs, num_beams=4, max_length=min(250, 3 * inputs.input_ids.shape[1] + 8))
            outputs.update(zip(part, tokenizer.batch_decode(found, skip_special_tokens=True), strict=True))
        return [outputs[i] for i in range(len(lines))]

    return with_generate


def translate(system: str, model: str, precision: str, test: list[str], count: int, threads: int | None = None) -> dict:
    from polygon_hf.evaluation.metrics import bleu_metric

    torch.set_num_threads(threads or torch.get_num_threads())
    (source, path), (target, references) = (item.split("=", 1) for item in test)
    run, lines = translator(system, model, precision, source, target), list(islice(read_lines(path), count))
    start = now()
    outputs = run(lines)
    rate, singles = len(lines) / (now() - start), []
    for line in lines[:11]:
        start = now()
        run([line])
        singles.append(now() - start)
    bleu = bleu_metric(target, True).corpus_score(outputs, [list(islice(read_lines(references), count))]).score
    return {"rate": rate, "one": 1000 * statistics.median(singles), "bleu": bleu}


if __name__ == "__main__":
    tune_process()  # for the baselines too
    print(json.dumps(globals()[sys.argv[1]](**json.loads(sys.argv[2]))))
