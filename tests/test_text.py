"""Reading, cleaning, the tokenizer, the noise and the sampler."""

import bz2
import gzip
import json
import lzma
import unicodedata
from collections import Counter
from random import Random

import pytest
from datasets import Dataset

from polygon_hf.errors import PolygonError
from polygon_hf.text import corpus, demo_corpus
from polygon_hf.text.noise import Noise, add_placeholders
from polygon_hf.text.reading import MAX_LINE, read_lines
from polygon_hf.text.sources import Source, read_aligned
from polygon_hf.text.tokenizer import Codec
from polygon_hf.text.words import BLANK, PLACEHOLDERS, join_words, split_words
from polygon_hf.training.sampler import Sampler

LINES = ["Où est l'élève, Zoé ?", 'Il dit "cœur".', "Déjà vu."]
CLEAN = "".join(line + "\n" for line in LINES)
CSV = 'id;Text\r\n1;Où est l\'élève, Zoé ?\r\n2;"Il dit ""cœur""."\r\n;\r\n3;Déjà vu.\r\n'
SAVED = {
    "plain.txt": CLEAN.encode(),
    "notepad.txt": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "utf16.txt": CLEAN.encode("utf-16"),
    "big-endian.txt": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "decomposed.txt": unicodedata.normalize("NFD", CLEAN).encode(),
    "mac.txt": CLEAN.replace("\n", "\r").encode(),
    "mac-then-edited.txt": CLEAN.replace("\n", "\r", 2).encode(),
    "unended.txt": CLEAN.rstrip().encode(),
    "spaced.txt": CLEAN.replace(" ?", "\xa0?").replace("\n", " \t\n\n").encode(),
    "a.gz": gzip.compress(CLEAN.encode()),
    "a.xz": lzma.compress(CLEAN.encode("utf-16")),
    "a.bz2": bz2.compress(CLEAN.encode()),
    "a.jsonl": "".join(json.dumps({"id": "x", "text": line}) + "\r\n" for line in LINES).encode("utf-8-sig"),
    "b.jsonl.gz": gzip.compress("\n".join(json.dumps({"translation": {"fr": s, "en": "no"}}) for s in LINES).encode()),
    "excel.csv": CSV.encode("utf-8-sig"),
    "column.csv": '"Où est l\'élève, Zoé ?"\n"Il dit ""cœur""."\nDéjà vu.\n'.encode(),
}


def cleaned(place, encoding="utf-8"):
    return corpus.monolingual([Source("fr", str(place), encoding)], None)


def write(path, content):
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


@pytest.mark.parametrize("name", SAVED)
def test_files_as_people_save_them(tmp_path, name):
    assert cleaned(write(tmp_path / name, SAVED[name])).sample("fr", 9) == LINES


def test_folders_parquet_and_hub_datasets(tmp_path, hub):
    Dataset.from_dict({"title": list("abc"), "body": LINES}).to_parquet(tmp_path / "a.parquet")
    assert cleaned(f"{tmp_path}/a.parquet?column=body").sample("fr", 9) == LINES
    with pytest.raises(PolygonError, match="column=NAME.*title, body"):
        cleaned(tmp_path / "a.parquet")
    (folder := tmp_path / "folder").mkdir()
    for name, content in {
        "1.txt": LINES[0],
        "2.txt": "\n".join(LINES[1:]),
        ".DS_Store": "\0",
        "Thumbs.db": "\0",
    }.items():
        write(folder / name, content)
    assert cleaned(folder).sample("fr", 9) == LINES
    hub.create("tester/corpus", False, {"train.jsonl": "\n".join(json.dumps({"text": s}) for s in LINES).encode()})
    assert cleaned("tester/corpus").sample("fr", 9) == LINES
    with pytest.raises(PolygonError, match="not a file, a folder or a dataset"):
        cleaned("tester/missing")


def test_legacy_encoding_is_named_by_line(tmp_path):
    path = write(tmp_path / "old.txt", ("plain\n" * 200_000 + CLEAN).encode("windows-1252"))
    with pytest.raises(PolygonError, match="old.txt, line 200001.*--encoding"):
        cleaned(path)
    assert cleaned(path, "windows-1252").sample("fr", 9) == ["plain", *LINES]


@pytest.mark.parametrize(
    "content, message",
    [
        (b"", "is empty"),
        (b"...\n\n", "no usable sentence"),
        (Random(0).randbytes(5000), "binary"),
        (b"ok\n" + b"a" * (MAX_LINE + 1), "line 2: longer than the limit"),
        (gzip.compress(CLEAN.encode())[:-9], "Cannot read"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_files_are_refused(tmp_path, content, message):
    with pytest.raises(PolygonError, match=message):
        cleaned(write(tmp_path / "bad", content))


def test_only_a_line_feed_ends_a_line(tmp_path):
    lines = ["a\u2028b", "c\x85d", "e\x0cf\rg"]
    assert list(read_lines(write(tmp_path / "a", "\n".join(lines)))) == lines
    assert list(Source("fr", str(tmp_path / "a")).rows()) == lines
    with pytest.raises(PolygonError, match="carriage returns"):
        list(read_lines(write(tmp_path / "a", "One.\rTwo.\r")))


def test_cleaning_reports_what_it_drops_and_splits_paragraphs(tmp_path):
    paragraph = [f"Voici la phrase numéro {i}." for i in range(40)]
    result = cleaned(write(tmp_path / "a", "\n".join([*LINES, "", "@@", LINES[0], "x" * 700, " ".join(paragraph)])))
    assert result.sample("fr", 99) == LINES + paragraph
    assert result.dropped == {"blank": 1, "without a letter or digit": 1, "repeated": 1, "over 600 characters": 1}


def test_the_cache_follows_content(tmp_path, monkeypatch):
    first = cleaned(write(tmp_path / "a", CLEAN))
    assert cleaned(write(tmp_path / "a", CLEAN + "Encore.")).sample("fr", 9)[-1] == "Encore."
    monkeypatch.setattr(corpus, "_clean", None)
    assert cleaned(write(tmp_path / "moved", CLEAN)).fingerprint == first.fingerprint


def test_aligned_files_must_match_but_for_final_blanks(tmp_path):
    en, fr = write(tmp_path / "en", "a\n\nc\n\n\n"), write(tmp_path / "fr", "x\ny\nz")
    assert read_aligned([("en", str(en)), ("fr", str(fr))], "test", "utf-8", ["en", "fr"]) == {
        "en": ["a", "", "c"],
        "fr": list("xyz"),
    }
    write(en, "a\nb\nc\n\ne\n")
    with pytest.raises(PolygonError, match="en has 5, .*fr has 3"):
        read_aligned([("en", str(en)), ("fr", str(fr))], "test", "utf-8", ["en", "fr"])


def test_the_tokenizer_loses_no_character_and_stock_users_get_the_same_ids(tmp_path):
    from transformers import AutoTokenizer

    codec, random = Codec.train(LINES * 3, ["en", "fr"], 200), Random(0)
    parts = [*"aeAÉ  .,'’-(\"1▁Ġ東京🐕ßж\u0301\u200dا\t", "</s>", ">>fr<<", "<pad>", "<0x41>", "l'", PLACEHOLDERS[0]]
    texts = [
        unicodedata.normalize("NFC", "".join(random.choices(parts, k=random.randrange(30)))).strip()
        for _ in range(2000)
    ]
    encoded = codec.encode(texts)
    assert codec.decode(encoded) == texts
    assert not {1, 0, len(codec) - 1, *codec.languages.values()} & {i for ids in encoded for i in ids[:-1]}
    codec.save(tmp_path)
    stock = AutoTokenizer.from_pretrained(tmp_path)
    for line, ids in zip(LINES, codec.encode(LINES), strict=True):
        assert stock(f">>fr<< {line}").input_ids == [codec.tag("fr"), *ids]
        assert stock.decode(ids, skip_special_tokens=True) == line


def test_words_join_again():
    for sentence in ["The dog's ball (red), isn't it?", "C'est l'eau d'un arrière-plan.", "東京は、大きい。"]:
        assert join_words(split_words(sentence)) == sentence


@pytest.mark.parametrize("seed", range(3))
def test_noise_has_its_stated_rates_and_reach(seed):
    random, words = Random(seed), [str(i) for i in range(5000)]
    noised = Noise(drop=0.1, blank=0.2)(words, random)
    assert (len(noised) / 5000, noised.count(BLANK) / 5000) == pytest.approx((0.9, 0.2), abs=0.02)
    assert max(abs(i - int(word)) for i, word in enumerate(Noise(shuffle=3)(words, random))) == 3
    swapped = Noise(swap=0.5)(words, random)
    assert swapped != words and sorted(swapped) == sorted(words)
    assert Noise(drop=1.0)(["a"], random) == ["a"]
    assert Noise(drop=1.0)(["a", PLACEHOLDERS[1]], random) == [PLACEHOLDERS[1]]
    assert add_placeholders("A dog runs there.", 1.0, random) in {f"A dog runs {mark}." for mark in PLACEHOLDERS}


@pytest.mark.parametrize("temperature", [1, 3])
def test_the_sampler_follows_its_temperature_and_covers_every_triplet(temperature):
    sizes = {"aa": 8000, "bb": 1000, "cc": 125, "dd": 125}
    texts = {c: corpus.Corpus(Dataset.from_dict({c: [f"{c} {i}" for i in range(n)]}), {}, "") for c, n in sizes.items()}
    corpus.hold_out(texts)
    sampler = Sampler(texts, temperature, 0.0)
    draws = sampler.draw(10_000, Random(1))
    assert draws == sampler.draw(10_000, Random(1)) != sampler.draw(10_000, Random(2))
    total = sum(n ** (1 / temperature) for n in sizes.values())
    for code, count in Counter(draw.language for draw in draws).items():
        assert count / 10_000 == pytest.approx(sizes[code] ** (1 / temperature) / total, abs=0.015)
    assert len({draw[1:] for draw in draws}) == 4 * 3 * 2
    assert all(draw.text.startswith(draw.language) and len(set(draw[1:])) == 3 for draw in draws)
    assert not {draw.text for draw in draws} & {s for held in sampler.held_out().values() for s in held}


def test_the_demo_grammar_agrees_and_its_text_is_not_parallel(text):
    meaning = demo_corpus.Meaning(demo_corpus.Phrase(1, 1, 2), 1, demo_corpus.Phrase(4, 1, 1), True, 0, 0)
    assert [demo_corpus.say(meaning, code) for code in demo_corpus.LANGUAGES] == [
        "Now the tired women want to buy a black hat in the garden.",
        "Maintenant les femmes fatiguées veulent acheter un chapeau noir dans le jardin.",
        "Jetzt wollen die müden Frauen einen schwarzen Hut im Garten kaufen.",
        "Ahora las mujeres cansadas quieren comprar un sombrero negro en el jardín.",
    ]
    en, fr = (set(read_lines(text.folder / f"train.{code}")) for code in ("en", "fr"))
    random = Random(0)
    pairs = [
        (demo_corpus.say(m, "en"), demo_corpus.say(m, "fr"))
        for m in (demo_corpus.draw_meaning(random) for _ in range(3000))
    ]
    assert sum(a in en for a, _ in pairs) > 300
    assert not any(a in en and b in fr for a, b in pairs)
    assert not en & set(text.lines["en"])
