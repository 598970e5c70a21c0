"""The card, the Hub, the report and export."""

import re
import shutil
import subprocess
import sys
from html.parser import HTMLParser

import pytest
from huggingface_hub import ModelCard

from polygon_hf import Translator
from polygon_hf.hub.card import render_card
from polygon_hf.inference.files import MODEL_FILES
from polygon_hf.record import Record

WITHOUT_US = "import sys; sys.modules['polygon_hf'] = None\n"


def test_push_is_private_leaks_nothing_and_its_snippets_run(polygon, hub, run, text):
    polygon("push", run, "tester/model")
    repo, record = hub.repos["tester/model"], Record.load(run)
    assert repo["private"] and set(repo["files"]) == {*MODEL_FILES, "README.md"}
    for secret in (str(run.parent), "hf_dummy", record.samples[0][1]):
        assert not any(secret.encode() in content for content in repo["files"].values())
    card = ModelCard(repo["files"]["README.md"].decode())
    assert (card.data.language, card.data.pipeline_tag) == (["en", "fr", "de"], "translation")
    listed = {(result.dataset_config, result.metric_type): result.metric_value for result in card.data.eval_results}
    assert listed == {
        (name.replace(">", "-"), m): scores[m] for name, scores in record.test.items() for m in ("bleu", "chrf")
    }

    sentence = text.lines["en"][0]
    expected = Translator("tester/model", "cpu", "fp32").translate(sentence, "en", "fr")
    stock, remote, ours = (
        code.replace("Your sentence.", sentence) for code in re.findall(r"```python\n(.*?)```", card.text, re.S)
    )
    for program, count in ((WITHOUT_US + stock + remote, 2), (ours, 1)):
        printed = subprocess.run(
            [sys.executable, "-c", program], stdout=subprocess.PIPE, encoding="utf-8", check=True
        ).stdout
        assert printed.count(expected) == count


def test_every_push_during_training_has_a_card_and_only_test_scores_are_indexed(polygon, hub, tiny, text, tmp_path):
    polygon(
        "train", *tiny("--push_to_hub", "--hub_model_id", "tester/during", "--save_steps", 6, "--dev", *text.test[:2])
    )
    cards = [ModelCard(commit["README.md"].decode()) for commit in hub.repos["tester/during"]["commits"]]
    assert ["not finished" in card.text for card in cards] == [True, False]
    assert not cards[-1].data.eval_results and "not a test score" in cards[-1].text
    assert hub.repos["tester/during"]["private"] and len(hub.repos["tester/during"]["files"]) == len(MODEL_FILES) + 1
    polygon("evaluate", tmp_path / "run", "--test", *text.test[:2], "--save", fails="--dev set")


def test_a_failed_push_loses_nothing(polygon, hub, tiny, tmp_path):
    hub.failing = True
    assert (
        "Training goes on" in polygon("train", *tiny("--push_to_hub", "--save_steps", 6), fails="The model is safe").err
    )
    hub.failing = False
    polygon("push", tmp_path / "run", "tester/open")
    polygon("push", tmp_path / "run", "tester/open", "--public")
    assert not hub.repos["tester/open"]["private"]
    polygon("push", tmp_path / "run", "tester/open", fails="is public")


def test_an_edited_card_is_kept_and_pushed(polygon, hub, run, text, tmp_path):
    card = shutil.copytree(run, tmp_path / "run") / "README.md"
    card.write_text(card.read_text("utf-8") + "My licence.\n", "utf-8")
    assert "was edited" in polygon("evaluate", card.parent, "--test", *text.test[:2], "--save").err
    polygon("push", card.parent, "tester/edited")
    pushed = hub.repos["tester/edited"]["files"]["README.md"].decode()
    assert pushed.endswith("My licence.\n") and 'from_pretrained("tester/edited")' in pushed


def test_users_text_stays_text_in_the_card_and_the_report(polygon, run, tmp_path):
    record, hostile = Record.load(run), '<script src="http://x">alert(1)</script> | [a](b)\n---'
    record.tests, record.samples = {hostile: record.test}, [["en>fr", hostile, hostile]]
    card = ModelCard(render_card(record))
    assert card.data.eval_results[0].dataset_name == hostile
    assert not re.search(r"(?<!\\)<script|(?<!\\)\[a", card.text)
    record.save(tmp_path / "<b>other")
    polygon("report", run, tmp_path / "<b>other", "--samples", "--output", tmp_path / "report.html")
    tags, words, parser = [], [], HTMLParser()
    parser.handle_starttag, parser.handle_data = (
        lambda tag, attributes: tags.append((tag, dict(attributes))),
        words.append,
    )
    parser.feed((tmp_path / "report.html").read_text("utf-8"))
    assert sum(hostile in word for word in words) == 3 and f"{record.test['fr>de']['bleu']:.1f}" in words
    assert not any(tag == "script" or "href" in attributes for tag, attributes in tags)
    pictures = [attributes["src"] for _, attributes in tags if "src" in attributes]
    assert len(pictures) >= 10 and all(picture.startswith("data:image/svg") for picture in pictures)
    polygon("report", tmp_path, fails="is not a run")
    polygon("report", run, "--output", run / "config.json", fails="not an HTML page")


@pytest.mark.parametrize("quantization, agreement", [("float32", 1.0), ("int8", 0.9)])
def test_ctranslate2_agrees(polygon, run, text, tmp_path, quantization, agreement):
    import ctranslate2
    from tokenizers import Tokenizer

    arguments = [
        "export",
        shutil.copytree(run, tmp_path / "run"),
        "--output_dir",
        tmp_path / "out",
        "--quantization",
        quantization,
    ]
    (tmp_path / "out").mkdir()
    polygon(*arguments)
    tokenizer = Tokenizer.from_file(str(tmp_path / "out" / "tokenizer.json"))
    sources = [tokenizer.encode(f">>de<< {line}").tokens for line in text.lines["en"]]
    results = ctranslate2.Translator(str(tmp_path / "out")).translate_batch(sources, beam_size=1)
    theirs = [tokenizer.decoder.decode(result.hypotheses[0]) for result in results]
    ours = Translator(run, "cpu", "fp32").translate(text.lines["en"], "en", "de", num_beams=1)
    assert sum(a == b for a, b in zip(ours, theirs, strict=True)) >= agreement * len(ours)
    polygon(*arguments, fails="not empty")
