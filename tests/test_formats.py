"""Corpora and word lists as they are published. Files are written by other libraries' writers where one exists."""

import csv
import gzip
import io
import json
import os
import threading
from random import Random
from xml.etree import ElementTree

import pytest

from polygon_hf.bootstrap.word_lists import read_word_list
from polygon_hf.documents import cues, tmx
from polygon_hf.errors import PolygonError
from polygon_hf.text.sources import Source, read_aligned
from polygon_hf.text.words import normalise

THREE = ["The owl hunts.", "Tom & Ann wait, still.", "Rain falls."]


@pytest.fixture
def save(tmp_path):
    def write(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


def read(place, language="en"):
    return [line for line in map(normalise, Source(language, str(place))) if line]


def aligned(**places):
    return read_aligned([(code, str(place)) for code, place in places.items()], "test", "utf-8", places)


def memory(*units, prologue=""):
    body = "".join(
        "<tu><note>no</note>"
        + "".join(f'<tuv xml:lang="{tag}"><seg>{text}</seg></tuv>' for tag, text in unit.items())
        + "</tu>"
        for unit in units
    )
    return f'<?xml version="1.0"?>{prologue}<tmx version="1.4"><header/><body>{body}</body></tmx>'


SRT = (
    "1\n00:00:01,000 --> 00:00:02,000\n{\\an8}<i>The owl\nhunts.</i>\n\n"
    "2\n00:00:03,000 --> 00:00:04,000 X1:10\nTom & Ann wait,\n\n"
    '3\n00:00:05,000 --> 00:00:06,000\nstill.\n- <font color="red">Rain falls.</font>\n'
)
VTT = (
    "WEBVTT - A title\nKind: captions\n\nSTYLE\n::cue { color: red }\n\nNOTE not\nspoken\n\n"
    "opening\n00:01.000 --> 00:02.000 line:0\n<v Ann>The owl <00:01.500><c.loud>hunts.</c>\n \n"
    "00:03.000 --> 00:04.000\n \nTom &amp; Ann wait,\n\n"
    "00:04.000 --> 00:05.000\nTom &amp; Ann wait,\nstill.\n\n"
    "00:05.000 --> 00:06.000\n&gt;&gt; Rain falls.\n"
)
ARTICLES = {"Owl": "The owl hunts.\nTom &amp; Ann wait, still.", 'A "b"': '&lt;ref name="x"/&gt;Rain falls.'}
MEMORY = memory(
    {"EN-us": 'The <bpt i="1">&lt;b&gt;</bpt>owl<ept i="1">&lt;/b&gt;</ept>\n  hunts.', "fr": "Non."},
    {"fr": "Seul."},
    {"fr": "Non.", "en-GB": "Tom &amp; <hi>Ann</hi> wait,<ph>&lt;br <sub>alt</sub>&gt;</ph>still<ph/>."},
    {"en": "<![CDATA[Rain falls.]]>"},
    prologue='<!DOCTYPE tmx SYSTEM "tmx14.dtd">',
)
PUBLISHED = {
    "a.srt": SRT,
    "subrip": SRT,
    "a.vtt": VTT,
    "webvtt.txt": VTT,
    "a.tmx": MEMORY,
    "memory.xml": MEMORY,
    "wiki_00": "".join(f'<doc id="1" url="u" title="{t}">\n{t}\n\n{text}\n</doc>\n' for t, text in ARTICLES.items()),
    "wiki_01": "".join(json.dumps({"id": "1", "url": "u", "title": t, "text": x}) + "\n" for t, x in ARTICLES.items()),
    "eng_news-sentences.txt": "".join(f"{i + 9}\t{line}\n" for i, line in enumerate(THREE)),
    "my-sentences.txt": "\n".join(THREE),
    "a.ndjson": "\n".join(json.dumps({"url": "http://a.b/c", "text": part}) for part in (THREE[:2], [], THREE[2:])),
    "late.jsonl": '{"key": "a-1", "body": null}\n' + json.dumps({"key": "a-2", "body": "\n".join(THREE)}),
    "cells.csv": 'id,text\n0,"The owl hunts.\nTom & Ann wait, still.\nRain falls."\n',
    "titled.csv": 'My corpus,,\n,,\nid,English,text\n1,The owl hunts.,x\n2,"Tom & Ann wait, still.",y\n3,Rain falls.,z',
    "other-names.csv": ",caption,price\n" + "".join(f'{i},"{line}",3.50\n' for i, line in enumerate(THREE)),
    "no-header.csv": "".join(f"{i};{line}\n" for i, line in enumerate(THREE)),
    "one-column.csv": "text\n" + "\n".join(THREE),
    "excel.txt": "id\tSentence\n" + "".join(f"{i}\t{line}\n" for i, line in enumerate(THREE)),
    "suffixed.csv": "en_title,text\n" + "".join(f'A title,"{line}"\n' for line in THREE),
}


@pytest.mark.parametrize("name", PUBLISHED)
def test_each_format_gives_its_prose_however_it_was_saved(save, name):
    content = PUBLISHED[name]
    assert read(save(name, content)) == THREE
    assert read(save(name, content.replace("\n", "\r\n").encode("utf-16"))) == THREE
    assert read(save(name, content.replace("\n", "\r").encode("utf-8-sig"))) == THREE
    assert read(save(name.upper() + ".gz", gzip.compress(content.encode()))) == THREE


def test_moses_escapes_are_undone_unless_the_format_is_text(save):
    line = "it &apos;s &quot; well @-@ made &quot; &amp; &#91; x &#124; &amp; quot ; &notes;"
    path = save("a.en", "plain\n" * 100_000 + line)
    assert read(path)[-1] == 'it \'s " well-made " & [ x | " &notes;'
    assert read(f"{path}?format=text")[-1] == line


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_pipe_is_recognised_and_read_whole(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_text, args=(SRT,), daemon=True).start()
    assert read(pipe) == THREE


def random_cells(random, pieces):
    return ["A b " + "".join(random.choices(pieces, k=random.randrange(8))) for _ in range(random.choice([3, 300]))]


@pytest.mark.parametrize("seed", range(60))
def test_tables_give_back_what_the_csv_module_wrote(save, seed):
    random = Random(seed)
    texts = random_cells(random, ["word", "é", " ", ",", ";", "|", '"', '"', "'", "\n"])
    columns = random.choice([["text"], ["id", "text"], ["text", "id"], ["id", "text", "note"]])
    delimiter, quoting = random.choice(",;\t"), random.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
    writer = csv.DictWriter(out := io.StringIO(), columns, delimiter=delimiter, quoting=quoting, extrasaction="ignore")
    writer.writeheader()
    writer.writerows({"id": i, "text": text, "note": "a, b"} for i, text in enumerate(texts))
    path = save("a.tsv" if delimiter == "\t" else "a.csv", out.getvalue())
    assert list(map(normalise, Source("en", str(path)).rows())) == list(map(normalise, texts))


@pytest.mark.parametrize("seed", range(20))
def test_a_tsv_that_quotes_nothing_keeps_its_quotation_marks(save, seed):
    random = Random(seed)
    forms = ['"{} opens.', '{} closes."', '"{}," she said.', "{}, plain.", '"{}."']
    texts = [random.choice(forms).format(f"Line {i}") for i in range(random.choice([5, 400]))] + ['He said "no".']
    path = save("a.tsv", "id\ttext\n" + "".join(f"{i}\t{text}\n" for i, text in enumerate(texts)))
    assert read(path) == texts


def test_other_tables(save):
    assert read(save("a.csv", 'id,text\n1,"Say \\"hi\\", Tom."\n2,"End \\""\n')) == ['Say "hi", Tom.', 'End "']
    assert read(save("a.tsv", "Yes, we do.\nNo, sir.\n")) == ["Yes, we do.", "No, sir."]
    assert read(save("a.csv", f'id,text\n1,"{"long " * 300_000}"\n')) == [("long " * 300_000).strip()]
    tatoeba = save("a.tsv", "1\teng\tGo away.\n2\teng\tI see.\n")
    assert read(f"{tatoeba}?column=3") == ["Go away.", "I see."]
    splits = save("a.csv", "text,split\nOne.,train\nTwo.,test\nThree.,train\n")
    assert read(f"{splits}?split=train") == ["One.", "Three."]


@pytest.mark.parametrize("keys", [["1", "2"], ["doc_a", "doc_b"], ["first", "second"]])
def test_a_column_called_id_is_indonesian_only_if_it_holds_text(save, keys):
    lines = ["Burung itu terbang.", "Hujan turun lagi."]
    assert read(save("a.csv", f"id,sentence\n{keys[0]},{lines[0]}\n{keys[1]},{lines[1]}\n"), "id") == lines
    assert read(save("a.csv", f"text,id\nA bird flies.,{lines[0]}\nIt rains again.,{lines[1]}\n"), "id") == lines


def test_aligned_rows_stay_paired(save):
    pairs = {"en": ["One.", "", "Three. More."], "fr": ["Un.", "Deux.", "Trois."]}
    both = save("both.csv", 'text,fr\nOne.,Un.\n\n,Deux.\n"Three.\nMore.",Trois.\n')
    assert aligned(en=both, fr=both) == pairs
    fr = save("fr.csv", "text\nUn.\nDeux.\nTrois.\n")
    for blank in ('""', ""):
        assert aligned(en=save("en.csv", f'text\nOne.\n{blank}\n"Three.\nMore."\n'), fr=fr) == pairs
    units = save(
        "a.tmx", memory({"en": "One.", "fr": "Un."}, {"fr-CA": "Deux."}, {"fr": "Trois.", "en": "Three. More."})
    )
    assert aligned(en=units, fr=units) == pairs
    assert aligned(en=save("a.srt", SRT), fr=fr)["en"] == ["The owl hunts.", "Tom & Ann wait,", "still. Rain falls."]
    with pytest.raises(PolygonError, match="en and de read the same text"):
        aligned(en=both, de=both)


@pytest.mark.parametrize("suffix, header, mark", [("srt", "", ","), ("vtt", "WEBVTT\n\n", ".")])
def test_subtitles_lose_nothing_between_batches(save, monkeypatch, suffix, header, mark):
    monkeypatch.setattr(cues, "BATCH", 150)
    said = [f"Line{' x' * (i % 7)} {i}" for i in range(200)]
    blocks = (f"{i}\n00:00:01{mark}000 --> 00:00:02{mark}000\n{line}\nends.\n\n" for i, line in enumerate(said))
    assert read(save(f"a.{suffix}", header + "".join(blocks))) == [f"{line} ends." for line in said]


def test_a_cue_without_spaces_gains_none(save):
    assert read(save("a.srt", "1\n00:00:01,000 --> 00:00:02,000\n東京は\n大きい。\n"), "jpn") == ["東京は大きい。"]


def test_a_memory_gives_back_what_elementtree_wrote_in_any_chunks():
    random = Random(0)
    texts = random_cells(random, ["word", "é", "東", " ", "<", "&", '"', "&amp;", "]]>"])
    root = ElementTree.Element("tmx")
    for text in texts:
        variant = ElementTree.SubElement(ElementTree.SubElement(root, "tu"), "tuv", lang="en")
        ElementTree.SubElement(variant, "seg").text = text
    for encoding in ("utf-8", "utf-16", "iso-8859-1"):
        data = ElementTree.tostring(root, encoding)
        chunks = [data[i : i + 7] for i in range(0, len(data), 7)] + [b""]
        assert list(tmx.read(chunks, "a")) == [{"en": " ".join(text.split())} for text in texts]


def test_folders_follow_links_once_and_pass_over_leipzig_indexes(save, tmp_path):
    save("corpus/a_10K-sentences.txt", f"1\t{THREE[0]}\n2\t{THREE[1]}\n")
    for name in ("words.txt", "inv_w.txt", "co_s.txt", "import.sql"):
        save(f"corpus/a_10K-{name}", "1\tword\t5\n")
    save("elsewhere/my-words.txt", THREE[2])
    (tmp_path / "corpus" / "linked").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "elsewhere" / "loop").symlink_to(tmp_path / "corpus")
    assert read(tmp_path / "corpus") == THREE


ENTITY = "line 1: the XML entity a is not expanded"
REFUSED = [
    ("a.tmx", memory({"en": "&a;"}, prologue='<!DOCTYPE tmx [<!ENTITY a "text">]>'), ENTITY),
    ("a.tmx", memory({"en": "&a;"}, prologue='<!DOCTYPE tmx [<!ENTITY a SYSTEM "a.tmx">]>'), ENTITY),
    ("a.tmx", memory({"en": "&a;"}, prologue='<!DOCTYPE tmx SYSTEM "tmx14.dtd">'), ENTITY),
    ("a.tmx", MEMORY[:-20], "line 2: broken XML"),
    ("a.tmx", '<?xml version="1.0" encoding="shift_jis"?><tmx/>', "Save it as UTF-8"),
    ("a.tmx", memory({"de": "a", "fr": "b"}), "no segment in en.*de or fr"),
    ("a.srt", "Just prose.\n", "line 1: not a SubRip cue"),
    ("a.srt", SRT.replace("00:00:04,000", "soon"), "line 6: not a SubRip cue"),
    ("a.vtt", VTT.replace("00:06.000", "soon"), "not a WebVTT cue"),
    ("a.csv", 'id,text\n1,"Open\n2,Next\n', "line 2: broken quoting"),
    ("a.csv", "id,text\n1,One, two\n", "line 2: more cells"),
    ("a.tsv", "One.\tUn.\nTwo.\tDeux.\n", "which column.*give its number"),
    ("a.tsv", "1\teng\tGo away.\n2\tfra\tVa !\n", "which column"),
    ("a.txt", "A report\t\n1\tGo away.\n2\tI see.\n3\tYes.\n", "which column"),
    ("a.csv?column=body", "id,text\n1,One\n", "no column body.*id, text"),
    ("a.json", '[{"text": "One."}]', "line 1: JSON Lines needs"),
    ("dump", '[\n {\n  "text": "One."\n }\n]', "line 1: JSON Lines needs"),
    ("dump", '// exported\n{"text": "One."}', "line 1: JSON Lines needs"),
    ("a.jsonl?split=train", '{"text": "One."}', "no column called split"),
    ("a.txt?split=train", "One.", "no column called split"),
    ("a.csv?split=dev", "text,split\nOne.,train\n", "no row whose split is dev"),
    ("a.txt?config=en", "One.", "only to a dataset on the Hub"),
    ("a.txt?format=doc", "One.", "unknown format doc"),
    ("dump.xml", "<mediawiki>\n<page>", "WikiExtractor"),
    ("a.tar.gz", gzip.compress(b"\0" * 512), "is an archive"),
]


@pytest.mark.parametrize("place, content, message", REFUSED, ids=[f"{row[0]} {row[2]}" for row in REFUSED])
def test_a_broken_or_ambiguous_file_names_the_cause(save, tmp_path, place, content, message):
    save(place.partition("?")[0], content)
    with pytest.raises(PolygonError, match=message):
        read(tmp_path / place)


def test_a_unit_or_cue_past_the_limit_is_refused(save, monkeypatch):
    for module in (tmx, cues):
        monkeypatch.setattr(module, "MAX_RECORD", 100_000)
    for name, content in {"a.tmx": "<tmx><tu><seg>", "a.srt": SRT}.items():
        with pytest.raises(PolygonError, match="limit of 100,000"):
            read(save(name, content + "word\n" * 200_000))


@pytest.mark.parametrize(
    "name, content",
    [
        ("a.csv", "Owl,Hibou;chouette\nsea,mer;océan\n"),
        ("a.csv", "Owl;Hibou, chouette\nsea;mer, océan\n"),
        ("a.txt", "Owl Hibou, chouette\nsea mer, océan\n"),
        ("a.txt", "Owl, Hibou, chouette\rsea, mer, océan\r"),
        ("a.txt", "fra\teng\nHibou\tOwl\nchouette\tOwl\nmer, océan\tsea\n"),
    ],
)
def test_word_lists_keep_their_case_and_every_translation(save, name, content):
    found = read_word_list(f"en-fr={save(name, content)}", ["en", "fr"], "utf-8")
    assert found.entries == [("Owl", "Hibou"), ("Owl", "chouette"), ("sea", "mer"), ("sea", "océan")]


def test_a_mark_that_the_word_has_too_does_not_part_its_translation(save):
    found = read_word_list(f"en-fr={save('a.tsv', 'km/h,km/h;kmh')}", ["en", "fr"], "utf-8")
    assert found.entries == [("km/h", "km/h"), ("km/h", "kmh")]


def test_a_word_list_that_parts_in_the_wrong_place_is_noticed(save):
    known = {"en": {"ice", "cream", "sea", "gull", "bus", "stop"}, "fr": {"glace", "mouette", "arrêt", "mer", "car"}}

    def checked(name, content):
        found = read_word_list(f"en-fr={save(name, content)}", ["en", "fr"], "utf-8")
        found.check(known)
        return found.entries

    phrases = "Ice cream, glace\nsea gull, mouette\nbus stop, arrêt\n"
    assert checked("a.csv", phrases)[0] == ("Ice cream", "glace")
    with pytest.raises(PolygonError, match="a title"):
        checked("a.txt", "Sea gull\nice glace\n")
    for name, content in {"a.txt": phrases, "a.csv": "ice Glace, givre\nsea mer, océan\nbus car, autobus\n"}.items():
        with pytest.raises(PolygonError, match="ut a tab"):
            checked(name, content)
