"""--teacher, with a small BERT that is saved as any is."""

import csv
import json
from random import Random
from types import SimpleNamespace

import pytest
import torch
from conftest import TINY
from tokenizers import Tokenizer, models, pre_tokenizers
from transformers import BertConfig, BertModel, PreTrainedTokenizerFast


@pytest.fixture(scope="module")
def pair(tmp_path_factory):
    """Words come in random order, and share no letter with their translations. So the texts say nothing."""
    random, folder, words = Random(0), tmp_path_factory.mktemp("pair"), {}
    for code, letters in (("en", "abcdefgh"), ("fr", "ijklmnop")):
        words[code] = ["".join(random.choices(letters, k=7)) for _ in range(40)]
        (folder / code).write_text("".join(" ".join(random.choices(words[code], k=6)) + "\n" for _ in range(300)))
    return SimpleNamespace(words=words, mono=["--mono", *(f"{code}={folder / code}" for code in words)])


def teacher(folder, first, second):
    """Has the words of both lists whole, each near its translation, and spells any other word."""
    letters = "abcdefghijklmnop"
    tokens = [*first, *second, "[UNK]", *letters, *(f"##{letter}" for letter in letters)]
    tokenizer = Tokenizer(models.WordPiece({token: i for i, token in enumerate(tokens)}, unk_token="[UNK]"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    PreTrainedTokenizerFast(tokenizer_object=tokenizer, unk_token="[UNK]").save_pretrained(folder)
    torch.manual_seed(0)
    shape = {"hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 32}
    model = BertModel(BertConfig(vocab_size=len(tokens), pad_token_id=None, **shape))
    table = model.get_input_embeddings().weight.data
    table[len(first) : len(first) + len(second)] += 2 * table[: len(second)]
    model.save_pretrained(folder)
    return folder


def test_a_teacher_finds_what_the_text_cannot_and_does_no_harm(polygon, pair, tmp_path):
    def lexicon(name, *options):
        polygon("lexicon", *pair.mono, *options, "--output_dir", tmp_path / name)
        return list(csv.reader((tmp_path / name / "en-fr.tsv").read_text().splitlines(), delimiter="\t"))

    def right(rows):
        return len({(word, best) for word, best, _ in rows} & set(zip(*pair.words.values(), strict=True)))

    alone = lexicon("alone")
    assert right(alone) <= 4
    assert right(lexicon("taught", "--teacher", teacher(tmp_path / "both", *pair.words.values()))) >= 35
    assert lexicon("ignorant", "--teacher", teacher(tmp_path / "one", pair.words["en"], [])) == alone


def test_the_card_names_the_teacher_but_not_its_place(polygon, pair, tmp_path):
    folder = teacher(tmp_path / "small-bert", *pair.words.values())
    polygon("train", *pair.mono, "--teacher", folder, "--max_steps", 2, *TINY, "--output_dir", tmp_path / "run")
    card = (tmp_path / "run" / "README.md").read_text("utf-8")
    assert "the pretrained model small-bert as a teacher" in card and "monolingual text alone" not in card
    assert str(tmp_path) not in card + (tmp_path / "run" / "polygon.json").read_text("utf-8")


def test_a_teacher_that_is_missing_or_has_its_own_code_is_refused(polygon, pair, tmp_path):
    options = ["lexicon", *pair.mono, "--output_dir", tmp_path / "out", "--teacher"]
    polygon(*options, tmp_path / "nothing", fails="cannot be loaded")
    folder = teacher(tmp_path / "theirs", *pair.words.values())
    config = {"model_type": "theirs", "auto_map": {"AutoConfig": "own.Config", "AutoModel": "own.Model"}}
    (folder / "config.json").write_text(json.dumps(config))
    (folder / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    polygon(*options, folder, fails="cannot be loaded")
    assert not (tmp_path / "ran").exists()
