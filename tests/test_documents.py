"""Each format, read back by a parser that the product does not use for it."""

import csv
import io
import re
import zipfile
from random import Random

import docx
import html5lib
import polib
import pytest
import srt
import yaml
from lxml import etree
from markdown_it import MarkdownIt
from rewriting import SEEDS, rewritten, same, shouting, texts_of, wild, words
from webvtt import WebVTT

from polygon_hf import PolygonError
from polygon_hf.documents import MAX_DEPTH
from polygon_hf.documents.prose import MARK

PROSE_ATTRIBUTES = ("alt", "title")


def shape(element):
    """Names, addresses and nesting. The order of an element's children does not count, since words change places."""
    name = str(element.tag).rpartition("}")[2]
    kept = sorted(item for item in element.attrib.items() if item[0] not in PROSE_ATTRIBUTES)
    code = "".join(element.itertext()) if name in ("code", "pre", "script", "ph", "bpt", "ept") else ""
    return name, kept, code, sorted(map(shape, element))


def page_of(text):
    return html5lib.parse(text, namespaceHTMLElements=False)


def shown(element):
    return " ".join("".join(element.itertext()).split())


def inline(random, forms, depth=2):
    """Words among the forms, in which {} stands for more of the same and {w} for plain words."""
    parts = [words(random)]
    for form in random.sample(forms, random.randint(0, 2) if depth else 0):
        inner = [other for other in forms if other[:2] != form[:2] and other[0] + form[0] not in ("[[", "[!")]
        parts += form.format(inline(random, inner, depth - 1), w=words(random), n=random.getrandbits(20)), words(random)
    return " ".join(parts)


@pytest.mark.parametrize("seed", SEEDS)
def test_html(seed):
    random = Random(seed)
    forms = ["<b>{}</b>", "<a href='/x?a=1&amp;b' title='{w}'>{}</a>", "<EM class=k>{}</EM>", "<br>", "&lt;&nbsp;"]
    forms += ["<img src=a.png\n alt='{w}'/>", "<!-- 1 -->", "<span lang=la>{}</span>"]
    blocks = ["<p>{}</p>", "<ul><li>{}<li>{}</ul>", "<table><tr><td>{}<td>{}</table>", "<div>{}<h2>{}</h2>\n</div>"]
    body = "\n".join(random.choice(blocks).format(inline(random, forms), inline(random, forms)) for _ in range(4))
    page = f"<!DOCTYPE html>\n<title>{words(random)}</title>\n{body}"
    assert rewritten(page, "html", same) == page
    assert shown(page_of(rewritten(page, "html", shouting))) == shown(page_of(page)).upper()
    page += "<p>dog <code>a &lt; b</code> man</p><script>if (a<b) dog('<p>')</script><pre>\n the dog</pre>"
    assert shape(page_of(rewritten(page, "html", wild))) == shape(page_of(page))


def test_html_keeps_what_is_not_prose():
    page = (
        '<html lang=en><meta charset="latin1"><meta name=description content="one"><meta name=author content="no">'
        '<p translate=no>no <b title="no">no</b> <i translate=yes>two</i><p>three <span class="a notranslate">no</span>'
        '<nav><a href=a>four</a> <a href=b>five</a></nav><input type=submit value=six><input value="no">'
    )
    assert [text.strip() for text in texts_of(page, "html")] == ["one", "two", "three", "four", "five", "six"]
    assert rewritten(page, "html", same).startswith('<html lang="fr"><meta charset="utf-8">')


def markdown_page(text):
    return page_of(MarkdownIt("commonmark").enable(["table", "strikethrough"]).render(text))


@pytest.mark.parametrize("seed", SEEDS)
def test_markdown(seed):
    random = Random(seed)
    forms = ["**{}**", "_{}_", "~~{}~~", '[{}](/a_b "{w}")', "[{}][ref]", "[ref]", "![{w}](a.png)", "\\* &copy; 2 * 3"]
    forms += ["<u>{}</u>"]
    blocks = ["{}\n{}", "# {}\n## {} ##", "> {}\n> {}", "- {}\n  1. {}", "|{}|\n|-|\n|{}|", "{}\\\n{}", "{}\n===\n{}"]
    blocks += ["> <div>\n> dog\n> </div>\n\n{}"]
    body = "\n\n".join(random.choice(blocks).format(inline(random, forms), inline(random, forms)) for _ in range(4))
    text = f"{body}\n\n[ref]: /address\n"
    assert rewritten(text, "markdown", same) == text
    assert shown(markdown_page(rewritten(text, "markdown", shouting))) == shown(markdown_page(text)).upper()
    text += "\nthe `a *b*` <http://a.org/x_y> dog\n\n```py\nthe dog\n```\n\n    the man\n"
    written = rewritten(text, "markdown", wild).replace("<del>", "<s>").replace("</del>", "</s>")
    assert shape(markdown_page(written)) == shape(markdown_page(text))


def test_markdown_keeps_what_site_generators_read():
    head = "---\ntitle: The dog # note\nlayout: post\ntags: [dog]\n---\n"
    body = "- [x] dog[^a]\n\n:::note\nthe {{ site_name }} http://a.org/_x_ $a_b$ <kbd>key</kbd>\n:::\n\n# dog {#id}\n"
    written = rewritten(head + body + "\n[^a]: man\n", "markdown", shouting)
    expected = body.replace("dog", "DOG").replace("the ", "THE ") + "\n[^a]: MAN\n"
    assert written == head.replace("The dog", "THE DOG") + expected
    kept = '<div translate="no">\n\nno\n\n<div></div>\n\nno\n\n</div>\n\ndog <i translate="no">*no*</i>\n'
    assert texts_of(kept, "markdown") == ["dog "]
    fields = yaml.safe_load(rewritten(head, "markdown", lambda _: 'a: "b" #c').strip("-\n"))
    assert fields == {"title": 'a: "b" #c', "layout": "post", "tags": ["dog"]}


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("format", ["srt", "vtt"])
def test_subtitles(format, seed):
    random = Random(seed)
    forms = ["{} {}", "{}\n{} dog", "- {}\n- <i>{}</i>", "<i>{} dog\n{}</i>"]
    forms += ["{{\\an8}}{} {}"] if format == "srt" else ["<v Ann>{} <00:00:00.500>{}"]
    times = "00:00:0{0},000 --> 00:00:0{0},900" if format == "srt" else "00:0{0}.000 --> 00:0{0}.900 line:0"
    cues = [f"{i}\n{times.format(i)}\n{random.choice(forms).format(words(random), words(random))}\n" for i in (1, 2, 3)]
    text = "\n".join(["WEBVTT the dog\n", "NOTE the dog\n"] * (format == "vtt") + cues)

    def parsed(text):
        if format == "srt":
            return [((c.index, c.start, c.end), c.content) for c in srt.parse(text)]
        return [((c.identifier, c.start, c.end, str(c.settings)), c.raw_text) for c in WebVTT.from_string(text)]

    def tags(content):
        return sorted(re.findall(r"<[^<>]*>|\{.*?\}", content))

    assert rewritten(text, format, same) == text
    for (times, ours), (new_times, theirs) in zip(parsed(text), parsed(rewritten(text, format, shouting)), strict=True):
        assert (times, ours.count("\n"), tags(ours)) == (new_times, theirs.count("\n"), tags(theirs))
        assert ours.upper().split() == theirs.upper().split() and not re.search("dog|man", theirs)
    written = rewritten(text, format, wild)
    assert [times for times, _ in parsed(written)] == [times for times, _ in parsed(text)]
    assert format == "srt" or [tags(cue) for _, cue in parsed(written)] == [tags(cue) for _, cue in parsed(text)]
    assert written.count("the dog\n\n") >= 2 * (format == "vtt")


def test_a_cues_lines_are_one_sentence_for_each_speaker():
    text = "1\n00:00:01,000 --> 00:00:02,000\nThe man\nsees.\n\n2\n00:00:03,000 --> 00:00:04,000\n- Yes.\n- No.\n"
    assert texts_of(text, "srt") == ["The man sees.", "- Yes.- No."]


@pytest.mark.parametrize("seed", SEEDS)
def test_po(seed):
    random, catalogue = Random(seed), polib.POFile(wrapwidth=20)
    catalogue.metadata = {"Language": "", "PO-Revision-Date": "YEAR-MO-DA", "Plural-Forms": "nplurals=INTEGER;"}
    for number in range(8):
        extras = [{"msgctxt": words(random, 9)}, {"flags": ["c-format"]}, {"previous_msgid": "old"}, {"obsolete": True}]
        extras += [{"msgid_plural": "dogs", "msgstr_plural": {0: "", 1: ""}}, {"comment": "note"}]
        given = {key: value for extra in random.sample(extras, 2) for key, value in extra.items()}
        done = "psy" * (random.random() < 0.3 and "msgid_plural" not in given)
        catalogue.append(polib.POEntry(msgid=f'{words(random)} "{number}"\n', msgstr=done, **given))
    before = polib.pofile(str(catalogue))
    for translate in (same, shouting, wild):
        after = polib.pofile(rewritten(str(catalogue), "po", translate, "hsb"))
        assert after.metadata["Language"] == "hsb" and after.metadata["Plural-Forms"].startswith("nplurals=4;")
        for old, new in zip(before, after, strict=True):
            for field in ("msgid", "msgid_plural", "msgctxt", "comment", "previous_msgid", "obsolete"):
                assert getattr(old, field) == getattr(new, field)
            if old.obsolete or old.msgstr:
                assert (old.msgstr, old.flags) == (new.msgstr, new.flags)
                continue
            forms = [translate(old.msgid), *[translate("dogs")] * 3 * bool(old.msgid_plural)]
            assert (list(new.msgstr_plural.values()) or [new.msgstr], new.flags) == (forms, ["fuzzy", *old.flags])


def test_po_shortcuts_and_languages():
    assert 'msgstr "&EXIT NOW"' in rewritten('msgid "E&xit now"\nmsgstr ""\n', "po", shouting)
    header = 'msgid ""\nmsgstr "Language: {}\\n"\n\nmsgid "key"\nmsgstr "dog"\n'
    assert polib.pofile(rewritten(header.format("en_GB"), "po", shouting))[0].msgstr == "DOG"
    with pytest.raises(PolygonError, match="for de, not fr"):
        rewritten(header.format("de"), "po", same)


XLIFF = {
    "1.2": (
        '<xliff xmlns="urn:x" version="1.2"><file source-language="en"><body>{}</body></file></xliff>',
        '<trans-unit id="1"{}>\n <source>{}</source>{}<note>dog</note></trans-unit>',
        ['<g id="{n}">{}</g>', '<x id="{n}"/>', '<bpt id="{n}">&lt;b></bpt>{}<ept id="{n}">&lt;/b></ept>', "&amp;"],
    ),
    "2.0": (
        '<xliff xmlns="urn:x" version="2.0" srcLang="en"><file id="f">{}</file></xliff>',
        '<unit id="1"{}><segment><source>{}</source>{}</segment></unit>',
        ['<pc id="{n}">{}</pc>', '<ph id="{n}"/>', '<sc id="{n}"/>{}<ec startRef="{n}"/>', "<![CDATA[<]]>"],
    ),
}


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("version", XLIFF)
def test_xliff(version, seed):
    random, (file, unit, forms) = Random(seed), XLIFF[version]
    cases = [("", ""), ("", "<target/>"), ("", "<target>fait</target>"), (' translate="no"', "")]
    text = file.format("".join(unit.format(flag, inline(random, forms), target) for flag, target in cases))
    for translate in (same, shouting, wild):
        written = rewritten(text, "xliff", translate)
        root = etree.fromstring(written)
        sources, targets = root.findall(".//{*}source"), root.findall(".//{*}target")
        assert list(map(shown, sources)) == list(map(shown, etree.fromstring(text).findall(".//{*}source")))
        assert len(targets) == 3 and targets[2].text == "fait"
        assert re.search('(trgLang|target-language)="fr"', written) and written.count(" state=") == 2
        for source, target in zip(sources, targets[:2], strict=False):
            assert shape(source)[3] == shape(target)[3]
            assert translate is wild or shown(target) == translate(shown(source)).replace("B>", "b>")


def word_file(random):
    document = docx.Document()
    document.sections[0].header.paragraphs[0].text = words(random)
    for paragraph in (
        document.add_heading(),
        document.add_paragraph(),
        document.add_table(1, 1).cell(0, 0).paragraphs[0],
    ):
        for _ in range(random.randint(1, 6)):
            run = paragraph.add_run(words(random) + random.choice([" ", " ", "\t", " <&> "]))
            run.bold, run.italic = random.choice([(None, None), (None, None), (True, None), (None, True)])
        inner = '<w:hyperlink w:anchor="a"><w:r><w:t>book</w:t></w:r></w:hyperlink><w:bookmarkStart w:id="1"/>'
        inner += '<w:r><w:fldChar w:fldCharType="begin"/></w:r><w:r><w:instrText>PAGE</w:instrText></w:r>'
        inner += '<w:r><w:fldChar w:fldCharType="end"/><w:footnoteReference w:id="2"/></w:r>'
        paragraph._p.extend(docx.oxml.parse_xml(f"<w:p {docx.oxml.ns.nsdecls('w')}>{inner}</w:p>"))
    document.save(file := io.BytesIO())
    return file.getvalue()


def word_paragraphs(data):
    """For each: its style, each letter with its look, and what else it holds."""
    document = docx.Document(io.BytesIO(data))
    found = []
    for p in (*document.paragraphs, *document.tables[0].cell(0, 0).paragraphs, *document.sections[0].header.paragraphs):
        letters = [(letter, run.bold, run.italic) for run in p.runs for letter in run.text if not letter.isspace()]
        others = sorted(shape(e)[:3] for e in p._p.iter() if shape(e)[0] not in ("r", "t", "rPr", "b", "i"))
        found.append((p.style.name, others, [link.text for link in p.hyperlinks], letters))
    return found


@pytest.mark.parametrize("seed", SEEDS[:3])
def test_docx(seed):
    data = word_file(Random(seed))
    before = word_paragraphs(data)
    assert word_paragraphs(rewritten(data, "docx", same)) == before
    for old, new in zip(before, word_paragraphs(rewritten(data, "docx", shouting)), strict=True):
        assert new == (*old[:2], [link.upper() for link in old[2]], [(c.upper(), *look) for c, *look in old[3]])
    assert [new[:2] for new in word_paragraphs(rewritten(data, "docx", wild))] == [old[:2] for old in before]


def test_words_that_word_cut_into_runs_are_whole():
    document, seen = docx.Document(), []
    paragraph = document.add_paragraph("The d")
    paragraph.add_run("og sees.").font.no_proof = True
    document.save(file := io.BytesIO())
    rewritten(file.getvalue(), "docx", lambda text: seen.append(text) or text)
    assert seen == ["The dog sees."]


@pytest.mark.parametrize("seed", SEEDS)
def test_a_column(seed):
    random = Random(seed)
    delimiter, quoting = random.choice(",;\t"), random.choice([csv.QUOTE_ALL, csv.QUOTE_MINIMAL])
    signs = [" ", ", ", '; "a" ', "\n"]
    rows = [[str(i), *(words(random) + random.choice(signs) + words(random) for _ in "abc")] for i in range(6)]
    rows = [["id", "note", "Text", "more"], *rows, ["7", "", "=SUM(A1)", ""]]
    csv.writer(file := io.StringIO(), delimiter=delimiter, quoting=quoting).writerows(rows)
    format = "tsv" if delimiter == "\t" else "csv"
    assert rewritten(file.getvalue(), format, same, column="text") == file.getvalue()
    for translate in (shouting, wild, lambda text: "=" + text):
        written = rewritten(file.getvalue(), format, translate, column=random.choice(["text", "3"]))
        cells = [translate(row[2]) for row in rows[1:-1]]
        cells = ["Text", *("'" * (cell[0] in "=-") + cell for cell in cells), "=SUM(A1)"]
        expected = [[*row[:2], cell, row[3]] for row, cell in zip(rows, cells, strict=True)]
        assert list(csv.reader(io.StringIO(written, newline=""), delimiter=delimiter)) == expected


def test_the_only_column_of_prose_needs_no_name():
    assert texts_of("Prices\n\nid;caption;price\n1;The dog, the man.;3,5\n2;A house.;4\n", "csv") == [
        "The dog, the man.",
        "A house.",
    ]
    assert (
        rewritten('text\nThe dog, the man.\n"A ""b"""\n', "csv", shouting) == 'text\n"THE DOG, THE MAN."\n"A ""B"""\n'
    )


@pytest.mark.parametrize("seed", SEEDS)
def test_wrapped_paragraphs(seed):
    random = Random(seed)
    margins = [random.choice([("", ""), ("> ", "> "), ("- ", "  "), ("    ", "")]) for _ in range(3)]
    paragraphs = [[words(random, 8) for _ in range(random.randint(1, 4))] for _ in margins]
    text = "\n\n".join(a + f"\n{b}".join(lines) for (a, b), lines in zip(margins, paragraphs, strict=True)) + "\n"
    assert texts_of(text, "wrapped") == list(dict.fromkeys(map(" ".join, paragraphs)))
    assert rewritten(text, "wrapped", same) == text
    for written, (a, b), lines in zip(
        rewritten(text, "wrapped", shouting).split("\n\n"), margins, paragraphs, strict=True
    ):
        assert written.rstrip("\n").replace(f"\n{b}", " ") == a + " ".join(lines).upper()


SAMPLES = {
    "html": "<p>the\ncafé</p>\n",
    "markdown": "# dog\n\n> the\n> café\n\n<div>\ndog\n</div>\n",
    "srt": "1\n00:00:01,000 --> 00:00:02,000\nthe\ncafé\n",
    "vtt": "WEBVTT\n\n00:01.000 --> 00:02.000\nthe\ncafé\n",
    "po": 'msgid "café"\nmsgstr ""\n',
    "xliff": "<xliff>\n<trans-unit><source>café</source></trans-unit></xliff>",
    "csv": "id,text\n1,the café\n",
    "wrapped": "the\ncafé\n",
}


@pytest.mark.parametrize("format", SAMPLES)
def test_a_file_keeps_its_line_endings_and_its_byte_order_mark(format):
    text = SAMPLES[format]
    clean = rewritten(text, format, shouting)
    assert "CAFÉ" in clean
    for encoding in ("utf-8-sig", "utf-16"):
        saved = text.replace("\n", "\r\n").encode(encoding)
        assert rewritten(saved, format, shouting) == clean.replace("\n", "\r\n").encode("utf-8-sig")
    assert rewritten(text.encode("cp1252"), format, shouting, encoding="cp1252") == clean.encode()
    with pytest.raises(PolygonError, match=r"line \d.*--encoding"):
        rewritten(text.encode("cp1252"), format, shouting)


def test_characters_like_our_marks_are_text():
    assert rewritten("<p>a \U00040000 <b>c</b></p>", "html", shouting) == "<p>A \U00040000 <b>C</b></p>"
    assert MARK.match("\U00040000")


def test_nesting_up_to_the_limit_is_read():
    depth = MAX_DEPTH - 4
    for format, text in {
        "html": "<div><b>" * (depth // 2) + "dog",
        "markdown": "> " * depth + "dog",
        "xliff": f"<xliff><trans-unit><source>{'<g>' * depth}dog{'</g>' * depth}</source></trans-unit></xliff>",
    }.items():
        assert "DOG" in rewritten(text, format, shouting)
    document = docx.Document()
    paragraph = document.add_paragraph("dog")
    for _ in range(depth - 2):
        paragraph._p.addprevious(outer := docx.oxml.OxmlElement("w:p"))
        outer.append(paragraph._p)
    document.save(file := io.BytesIO())
    written = rewritten(file.getvalue(), "docx", shouting)
    assert b">DOG<" in zipfile.ZipFile(io.BytesIO(written)).read("word/document.xml")


def zipped(**parts):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED, compresslevel=1) as package:
        for name, content in parts.items():
            package.writestr(f"{name}.xml", content)
    return file.getvalue()


BROKEN = {
    "a.html": (lambda: "<p>dog</p>\n<a href='x>dog", "line 2: a tag"),
    "deep.html": (lambda: "<div>" * 10_000, f"line 1: elements nest deeper than the limit of {MAX_DEPTH}"),
    "long.html": (lambda: "<a " * 100_000, "line 1: a tag does not end"),
    "many.html": (lambda: "<br>" * 2_000_001, "limit of 2,000,000 tags"),
    "deep.md": (lambda: "dog\n\n" + "> " * 10_000 + "dog", "line 3: lists"),
    "stars.md": (lambda: "*" * 1000 + "dog" + "*" * 1000, "line 1: lists, quotations or marks nest deeper"),
    "a.srt": (lambda: SAMPLES["srt"] + "\n2\n00:00:03 --> soon\ndog\n", "line 6"),
    "a.vtt": (lambda: "dog\n", "line 1"),
    "b.vtt": (lambda: SAMPLES["vtt"] + "\n00:03 --> soon\ndog\n", "line 7"),
    "a.po": (lambda: 'msgid "a"\nmsgstr ""\n\nmsgid "dog\nmsgstr ""\n', "line 4"),
    "b.po": (lambda: 'msgid "a"\n\nmsgid "b"\nmsgstr ""\n', "line 1"),
    "a.xlf": (lambda: "<xliff>\n<file>\n</xliff>", "line 3: broken XML"),
    "b.xlf": (lambda: '<!DOCTYPE x [<!ENTITY a "b">]><xliff>&a;</xliff>', "entity a is not expanded"),
    "c.xlf": (lambda: '<xliff srcLang="en" trgLang="de"/>', "asks for de"),
    "deep.xlf": (lambda: "<xliff>" * 10_000, "nest deeper"),
    "a.csv": (lambda: 'id,text\n1,the dog\n2,the man\n3,"a\n', "line 4: broken quoting"),
    "b.csv": (lambda: "title,text\nthe dog,the man\n", "--column a number, or one of: title, text"),
    "a.docx": (lambda: "dog", "not a DOCX file"),
    "bomb.docx": (lambda: zipped(document=bytes(51_000_000)), "unpacks to more than the limit"),
    "a.pdf": (lambda: "%PDF", "the format PDF cannot be kept"),
    "a.json": (lambda: "{}", "the format JSON cannot be kept"),
}


@pytest.mark.parametrize("name", BROKEN)
def test_a_broken_document_is_refused_before_the_model_is_opened(polygon, tmp_path, name):
    make, message = BROKEN[name]
    content = make()
    (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    files = ["--input", tmp_path / name, "--output", tmp_path / "out"]
    error = polygon("translate", "no-model", "--src_lang", "en", "--tgt_lang", "fr", *files, fails=message).err
    assert error.count("\n") == 1 and name in error
    assert [path.name for path in tmp_path.iterdir()] == [name]
