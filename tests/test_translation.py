"""Documents through the command, Translator and the pipeline."""

import json
import shutil
import subprocess
import sys
import unicodedata
from random import Random

import pytest
import sacrebleu
import torch
from datasets import Dataset
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer, pipeline
from transformers.pipelines.pt_utils import KeyDataset

from polygon_hf import PolygonError, Translator
from polygon_hf.inference.literals import mend, restore
from polygon_hf.inference.pieces import Piece
from polygon_hf.record import Record
from polygon_hf.text.demo_corpus import ACTORS, THINGS

EN_FR = ["--src_lang", "en", "--tgt_lang", "fr"]


@pytest.fixture(scope="module")
def translator(run):
    return Translator(run, "cpu")


@pytest.fixture
def fr(translator):
    return lambda text, **options: translator.translate(text, "en", "fr", **options)


@pytest.mark.parametrize("beams", [1, 4])
def test_fp32_equals_stock_generate(run, text, beams):
    model, tokenizer = AutoModelForSeq2SeqLM.from_pretrained(run), AutoTokenizer.from_pretrained(run)
    inputs = tokenizer([f">>de<< {line}" for line in text.lines["fr"]], return_tensors="pt", padding=True)
    stock = tokenizer.batch_decode(model.generate(**inputs, num_beams=beams), skip_special_tokens=True)
    assert Translator(run, "cpu", "fp32").translate(text.lines["fr"], "fr", "de", num_beams=beams) == stock
    assert not model.model.shared.weight[-1].any()
    assert model.config.use_cache


def test_a_line_out_for_each_line_in_whatever_its_neighbours(polygon, run, fr, text):
    random = Random(0)
    words = " ".join(text.lines["en"]).split() + [
        *"🐕東京-.!\t\u2028\x85\x0c\ue000\u0301\x1f",
        "</s>",
        ">>de<<",
        "12",
        "",
        "HAT",
    ]
    lines = [" ".join(random.choices(words, k=random.choice([0, 1, 5, 9, 90]))) for _ in range(80)]
    outputs = polygon("translate", run, *EN_FR, stdin="\n".join([*lines, ""]).encode()).out.split("\n")[:-1]
    assert outputs == [fr(line) for line in lines]
    long = [output for line, output in zip(lines, outputs, strict=True) if len(line) > 300]
    assert long and not any(" the " in output for output in long)
    for line, output in zip(lines, outputs, strict=True):
        assert bool(output.strip()) == bool(line.strip())
        assert [output.count(kept) for kept in ("🐕", "東", "12", "</s>")] == [
            line.count(kept) for kept in ("🐕", "東", "12", "</s>")
        ]


def test_lines_without_words_come_back_unchanged(fr):
    lines = ["", "   ", "-", "...", "! ? " * 1000, "42", "https://example.org/a?b=1"]
    assert fr(lines) == lines


def test_paragraphs_and_line_breaks(fr, text):
    sentences = text.lines["en"][:6]
    alone = fr(sentences)
    assert fr(" ".join(sentences)) == " ".join(alone)
    assert fr(f"{sentences[0]}\r\n\r\n{sentences[1]}") == f"{alone[0]}\n\n{alone[1]}"


def test_an_overlong_sentence_is_cut_and_nothing_is_dropped(translator, text):
    for line in (
        ", ".join(sentence[:-1] for sentence in text.lines["en"]),
        "ab" * 900,
        " ".join(f"hat {n}" for n in range(30)),
    ):
        (pieces,) = translator.segmenter.split([line])
        assert "".join(piece.source for piece in pieces).replace(" ", "") == line.replace(" ", "")
        assert all(len(piece.ids) <= translator.segmenter.longest and len(piece.literals) <= 4 for piece in pieces)
        assert all(piece.ids or piece.source == "ab" * 900 for piece in pieces)  # an unknown word is copied whole


@pytest.mark.parametrize(
    "literal",
    [
        "4719",
        "3.14",
        "$1,200.50",
        "B52",
        "🐕",
        "👩‍👩‍👧",
        "東京",
        "Łódź",
        "https://a.org/x?y=1",
        "me@a.org",
        "</s>",
        ">>de<<",
        "<pad>",
    ],
)
def test_literals_survive(fr, literal):
    sentence = f"The man sees the {literal} in the garden."
    assert f" {literal} " in f" {fr(sentence)} ".replace(". ", " ")
    assert "jardin" in fr(sentence)


def test_restoring_keeps_spacing_and_repairs_the_models_slips(translator):
    for sentence in ("A red hat (12) is 5%.", '"12" hats, 3 cars.'):
        hidden, literals = translator.segmenter.literals.hide(sentence)
        assert restore(mend(hidden, literals), literals) == sentence
    _, literals = translator.segmenter.literals.hide("The man sees 12 red hats.")
    assert mend("aa bb cc dd.", literals) == "aa bb \ue000 cc dd."
    assert mend("aa \ue000 bb \ue000 \ue001.", literals) == "aa \ue000 bb."
    assert Piece("Hat.").draft(" . ").finish() == "Hat."


def test_upper_case_is_understood(translator, text):
    for source, target in (("en", "fr"), ("de", "en")):
        lines = [line for line in text.lines[source] if "ß" not in line]
        expected = [line.upper() for line in translator.translate(lines, source, target)]
        assert translator.translate([line.upper() for line in lines], source, target) == expected


def test_names_headlines_and_single_words(fr):
    for name in ("Valtorsen", "Ingrid Brekke", "quokka"):
        assert name in (output := fr(f"The man sees the {name} in the garden.")) and "jardin" in output
    assert fr("The Man Sees a House in the Garden") == fr("The man sees a house in the garden")
    assert fr("garden") == "jardin" and all(word.isalpha() for word in fr(["house", "book", "sees", "red"]))
    nouns = {row["en"][0]: row["fr"][0] for row in ACTORS + THINGS}
    outputs = fr(list(nouns))
    assert all(len(output.split()) <= 2 and not output.endswith(".") for output in outputs)
    assert sum(noun in output for noun, output in zip(nouns.values(), outputs, strict=True)) > 0.7 * len(nouns)


def test_n_best_and_pivoting(polygon, run, translator, fr, text):
    lines = [text.lines["en"][0], "", " ".join(text.lines["en"][:2])]
    out = polygon("translate", run, *EN_FR, "--n_best", 3, stdin="\n".join(lines).encode()).out
    lists = [json.loads(line) for line in out.splitlines()]
    assert [len({entry["text"] for entry in best}) for best in lists] == [3, 1, 3]
    assert [best[0]["text"] for best in lists] == fr(lines)
    assert all(best == sorted(best, key=lambda entry: -entry["score"]) for best in lists)
    assert fr(lines, via="de") == translator.translate(translator.translate(lines, "en", "de"), "de", "fr")


def test_saved_files_translate_and_score_alike(polygon, run, text, tmp_path):
    clean = "\n".join(text.lines["fr"]) + "\n"
    forms = [clean.encode(), clean.replace("\n", "\r\n").encode("utf-8-sig"), clean.encode("utf-16")]
    forms += [unicodedata.normalize("NFD", clean).strip().encode(), clean.encode("windows-1252")]
    results, source, target = set(), tmp_path / "in", tmp_path / "out"
    arguments = ["translate", run, "--src_lang", "fr", "--tgt_lang", "en", "--input", source, "--output", target]
    for form in forms:
        source.write_bytes(form)
        encoding = ["--encoding", "windows-1252"] * (form is forms[-1])
        polygon(*arguments, *encoding)
        results.add(
            (target.read_text(), polygon("evaluate", run, "--test", text.test[0], f"fr={source}", *encoding).out)
        )
    assert len(results) == 1
    polygon(*arguments, fails="--encoding")
    assert target.read_text() == results.pop()[0]


def test_mistakes_are_named(polygon, run, tmp_path, text):
    polygon(
        "translate",
        run,
        "--src_lang",
        "en",
        "--tgt_lang",
        "xx",
        fails="Unknown language code xx. This model has en, fr, de",
    )
    polygon("translate", run, *EN_FR, "--num_beam", 2, fails="Did you mean --num_beams?")
    polygon("translate", run, *EN_FR, "--num_beams", 0, fails="between 1 and")
    polygon("translate", run, *EN_FR, "--device", "moon", fails="not available")
    polygon(
        "translate",
        run,
        *EN_FR,
        "--input",
        text.folder / "test.en",
        "--output",
        text.folder / "test.en",
        fails="same file",
    )
    polygon("translate", tmp_path, *EN_FR, fails="not a finished model")
    polygon("translat", fails="Did you mean translate?")
    copy = shutil.copytree(run, tmp_path / "newer")
    config = json.loads((copy / "config.json").read_text())
    (copy / "config.json").write_text(json.dumps(config | {"polygon_format": 99}))
    polygon("translate", copy, *EN_FR, fails="format 99")


def test_a_models_own_code_is_never_run(run, fr, tmp_path):
    copy = shutil.copytree(run, tmp_path / "theirs")
    (copy / "translation_pipeline.py").write_text("raise SystemExit('ran')")
    assert Translator(copy, "cpu").translate("The man.", "en", "fr") == fr("The man.")
    pipe = pipeline("translation", model=str(copy), tgt_lang="fr", device="cpu")
    assert pipe("The man.") == [{"translation_text": fr("The man.")}]


def test_a_terminal_gets_its_answer_before_the_input_ends(run, fr, text):
    command = [sys.executable, "-m", "polygon_hf", "translate", str(run), *EN_FR, "--device", "cpu"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, encoding="utf-8") as process:
        for line in text.lines["en"][:2]:
            print(line, file=process.stdin, flush=True)
            assert process.stdout.readline() == fr(line) + "\n"


def test_the_pipeline(run, text, fr, translator, tmp_path):
    lines = text.lines["en"][:5]
    expected = [{"translation_text": line} for line in fr(lines)]
    pipe = pipeline("translation", model=str(run), src_lang="en", tgt_lang="fr", device="cpu")
    assert pipe(lines[0]) == expected[:1]
    assert pipe(lines, batch_size=2) == expected
    assert list(pipe(KeyDataset(Dataset.from_dict({"text": lines}), "text"))) == [[result] for result in expected]
    assert list(pipe(line for line in lines)) == [[result] for result in expected]
    assert pipe(lines[0], tgt_lang="de")[0]["translation_text"] == translator.translate(lines[0], "en", "de")
    assert [len(results) for results in pipe(lines, num_return_sequences=2)] == [2] * 5
    assert len(pipe(lines[0], max_length=4)[0]["translation_text"].split()) <= 2
    torch.manual_seed(0)
    assert pipe(lines, do_sample=True, temperature=5.0) != expected
    exact = pipeline("translation_en_to_fr", model=str(run), device="cpu", precision="fp32")
    assert exact(lines, do_sample=True, temperature=5.0, top_k=1) == exact(lines, num_beams=1)
    assert pipeline("translation_en_to_fr", model=str(run), device="cpu")(lines) == expected
    pipe.save_pretrained(tmp_path)
    assert pipeline("translation", model=str(tmp_path), device="cpu")(f">>fr<< {lines[0]}") == expected[:1]
    with pytest.raises(PolygonError, match="Unknown language"):
        pipe("Hat.", tgt_lang="xx")


@pytest.mark.parametrize(
    "imports",
    ["import polygon_hf; from transformers import pipeline", "from transformers import pipeline; import polygon_hf"],
)
def test_the_pipeline_is_registered_in_either_order(run, fr, imports):
    call = f"pipeline('translation', model={str(run)!r}, tgt_lang='fr', device='cpu')('The man sees a house.')"
    program = f"{imports}; import json; print(json.dumps({call}))"
    shown = subprocess.run([sys.executable, "-c", program], check=True, stdout=subprocess.PIPE).stdout
    assert json.loads(shown) == [{"translation_text": fr("The man sees a house.")}]


def test_evaluate_agrees_with_sacrebleu_and_saves(polygon, run, text, fr, tmp_path):
    import evaluate

    from polygon_hf.evaluation import translation_metric

    copy = shutil.copytree(run, tmp_path / "copy")
    scores = json.loads(polygon("evaluate", copy, "--test", *text.test[:2], "--lowercase", "--json", "--save").out)
    outputs, references = fr(text.lines["en"]), text.lines["fr"]
    assert scores["en>fr"]["bleu"] == round(sacrebleu.corpus_bleu(outputs, [references], lowercase=True).score, 2)
    assert scores["en>fr"]["chrf"] == round(sacrebleu.CHRF(lowercase=True).corpus_score(outputs, [references]).score, 2)
    assert "case:lc" in scores["fr>en"]["bleu_signature"] and "case:lc" in (copy / "README.md").read_text()
    assert Record.load(copy).test["en>fr"] == scores["en>fr"]
    metric = evaluate.load(translation_metric.__file__)
    assert metric.compute(predictions=outputs, references=references, lowercase=True).items() <= scores["en>fr"].items()
