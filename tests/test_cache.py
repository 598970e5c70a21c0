"""Prepared data: what it is made from, and how it is repaired, shown and cleared."""

import pytest
from filelock import FileLock

from polygon_hf import PolygonTrainer, PolygonTrainingArguments
from polygon_hf.cli.configuration import training_settings


def test_a_truncated_cache_file_is_made_again(polygon, tiny, tmp_path):
    cache = tmp_path / "cache"
    options = ["--cache_dir", cache, "--embedding_init", "joint", "--lexicon_size", 40]
    polygon("train", *tiny(*options, steps=2, name="first"))
    entries = [sorted(entry.iterdir()) for entry in cache.iterdir() if entry.is_dir()]
    assert len(entries) >= 5
    for turn in range(max(map(len, entries))):  # one file of every entry at a time
        whole = {files[turn]: files[turn].read_bytes() for files in entries if turn < len(files)}
        for file, content in whole.items():
            file.write_bytes(content[: len(content) // 2])
        polygon("train", *tiny(*options, steps=2, name=f"again{turn}"))
        assert all(file.stat().st_size == len(content) for file, content in whole.items())
        first, again = (tmp_path / name / "model.safetensors" for name in ("first", f"again{turn}"))
        assert first.read_bytes() == again.read_bytes()


def test_the_cache_is_shown_and_cleared_without_touching_anything_else(polygon, text, tmp_path):
    cache = tmp_path / "cache"
    assert "no prepared data" in polygon("cache", "--cache_dir", cache).out
    options = ["--cache_dir", cache, "--lexicon_size", 40, "--output_dir", tmp_path / "out"]
    polygon("lexicon", "--mono", *text.mono[:2], *options)
    (cache / "mine-1").mkdir()
    (cache / f".text-{'0' * 32}.partial").mkdir()  # as a kill leaves it
    assert "3 x text" in polygon("cache", "--cache_dir", cache).out
    busy = next(path for path in cache.glob("text-*") if path.is_dir())
    with FileLock(f"{busy}.lock"):
        assert "1 x text" in polygon("cache", "--clear", "--cache_dir", cache).out
    assert "no prepared data" in polygon("cache", "--clear", "--cache_dir", cache).out
    assert [path.name for path in cache.iterdir()] == ["mine-1"]


@pytest.mark.parametrize("option", ["--mono", "--parallel"])
def test_nothing_learns_from_held_out_text(text, tmp_path, option):
    """The first rows, which are held out, alone have the word zyzzyx."""
    for code in ("en", "fr"):
        lines = ["zyzzyx " * 9 + line for line in text.lines[code][:2]] + text.lines[code][2:]
        (tmp_path / code).write_text("\n".join(lines), "utf-8")
    arguments = [option, f"en={tmp_path}/en", f"fr={tmp_path}/fr", "--output_dir", f"{tmp_path}/run"]
    trainer = PolygonTrainer(PolygonTrainingArguments(**training_settings([*arguments, "--embedding_init", "random"])))
    assert all("zyzzyx" in lines[0] for lines in trainer.held_out.values())
    assert not any("zyzz" in token for token in trainer.codec.tokens)
    trainer.parts.word_by_word.lexicon.write_tables(tmp_path / "tables")
    assert "zyzzyx" not in (tmp_path / "tables" / "en-fr.tsv").read_text("utf-8")
    rows = [row for _ in range(16) for term in trainer.feed.next(0) for item in term.examples for row in item.rows]
    targets = trainer.codec.decode([target for _, target in rows])
    assert len(targets) > 500 and not any("zyzzyx" in target for target in targets)
