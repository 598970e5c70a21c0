"""The server, through a real client and a real browser."""

import asyncio
import http.client
import json
import os
import re
import shutil
import subprocess
import sys
import urllib.error
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest
import requests
from libretranslatepy import LibreTranslateAPI

from polygon_hf import Translator
from polygon_hf.record import Record
from polygon_hf.serving import MAX_CHARACTERS, MAX_REQUEST, MAX_UPLOAD
from polygon_hf.serving.batching import Batcher, Task

KEY = "open sesame"
FRIEND = "https://friend.example"
SENTENCE = "The man sees a house."


@pytest.fixture(scope="module")
def translator(run):
    return Translator(run, "cpu")


@pytest.fixture(scope="module")
def server(run, tmp_path_factory):
    folder = tmp_path_factory.mktemp("server")
    (folder / "temporary").mkdir()
    (folder / "terms.en-fr.tsv").write_text("gadget\tbidule\n")
    options = ["--port", "0", "--device", "cpu", "--allow_origin", FRIEND, "--glossary", folder / "terms.en-fr.tsv"]
    command = [sys.executable, "-m", "polygon_hf", "serve", run, *options]
    environment = os.environ | {"POLYGON_API_KEY": KEY, "TMPDIR": str(folder / "temporary")}
    with subprocess.Popen(
        command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    ) as process:
        try:
            url = re.search(r"http://127\.0\.0\.1:\d+", process.stdout.readline())[0]

            def post(path="translate", headers=None, files=None, **given):
                fields = {"q": SENTENCE, "source": "en", "target": "fr", "api_key": KEY} | given
                body = {"data": fields, "files": files} if files else {"json": fields}
                return requests.post(f"{url}/{path}", headers=headers, timeout=60, **body)

            yield SimpleNamespace(url=url, post=post, temporary=folder / "temporary")
        finally:
            process.terminate()
        assert process.stdout.read() == ""  # no text is logged, and no request failed


def test_a_real_client(server, translator, text):
    client = LibreTranslateAPI(server.url, KEY)
    assert client.translate(SENTENCE, "en", "de") == translator.translate(SENTENCE, "en", "de")
    assert client.translate(SENTENCE, "auto", "fr") == translator.translate(SENTENCE, "en", "fr")
    assert "bidule" in client.translate("The man sees a gadget.", "en-US", "fr")
    assert client.languages()[1] == {"code": "fr", "name": "French", "targets": ["en", "de"]}
    for code in ("en", "fr", "de"):
        assert [client.detect(line)[0]["language"] for line in text.lines[code][:3]] == [code] * 3
    with pytest.raises(urllib.error.HTTPError, match="403"):
        LibreTranslateAPI(server.url, "wrong").translate(SENTENCE, "en", "fr")


def test_lists_alternatives_and_html(server, translator):
    texts = [SENTENCE, "", "Valtorsen"]
    answer = server.post(q=texts, alternatives=2, source="auto").json()
    best = translator.n_best(texts, "en", "fr", 3)
    assert answer["translatedText"] == [options[0].text for options in best]
    assert answer["alternatives"] == [[option.text for option in options[1:]] for options in best]
    assert [entry["language"] for entry in answer["detectedLanguage"]] == ["en"] * 3 and answer["untranslated"] == 1
    page = f"<p id='house'>{SENTENCE}</p><code>house</code>"
    assert server.post(q=page, format="html").json() == {"translatedText": page.replace(SENTENCE, best[0][0].text)}


def test_an_upload_is_fetched_once_and_leaves_nothing(server, translator):
    padding = "```\n" + "x" * 2_000_000 + "\n```\n"  # large enough to be spooled to disk
    url = server.post("translate_file", files={"file": ("../é.md", f"# {SENTENCE}\n{padding}")}).json()[
        "translatedFileUrl"
    ]
    fetched = requests.get(url)
    assert fetched.content.decode() == f"# {translator.translate(SENTENCE, 'en', 'fr')}\n{padding}"
    assert fetched.headers["Content-Disposition"] == "attachment; filename*=UTF-8''%C3%A9.fr.md"
    assert requests.get(url).status_code == 404 and not list(server.temporary.iterdir())


def test_clients_at_once_get_their_own_translations(server, translator, text):
    jobs = [(line, target) for line in text.lines["en"][:24] for target in ("fr", "de")]
    with ThreadPoolExecutor(16) as pool:
        answers = list(pool.map(lambda job: server.post(q=job[0], target=job[1]).json()["translatedText"], jobs))
    assert answers == [translator.translate(line, "en", target) for line, target in jobs]


def test_waiting_requests_share_a_batch_but_not_a_fault(translator, monkeypatch):
    sizes, results = [], translator.results
    monkeypatch.setattr(translator, "results", lambda texts, *task: sizes.append(len(texts)) or results(texts, *task))

    async def ask(texts):
        batcher = Batcher(translator)
        worker = asyncio.create_task(batcher.run())
        calls = [batcher.translate([text], Task("en", "fr", 1)) for text in texts]
        answers = await asyncio.gather(*calls, return_exceptions=True)
        worker.cancel()
        return [isinstance(answer, Exception) for answer in answers]

    assert asyncio.run(ask([SENTENCE] * 16)) == [False] * 16 and sizes == [16]
    assert asyncio.run(ask([SENTENCE, "x" * 1_000_001])) == [False, True]


def test_other_sites_are_refused(server):
    for headers in ({"Origin": "https://other.example"}, {"Origin": "null"}, {"Host": "other.example"}):
        assert server.post(headers=headers).status_code == 403
    assert server.post(headers={"Origin": server.url}).ok
    assert server.post(headers={"Origin": FRIEND}).headers["Access-Control-Allow-Origin"] == FRIEND


def test_bad_requests_are_named_and_the_server_lives_on(server):
    for given, status, message in (
        ({"q": ""}, 400, "missing q"),
        ({"q": [1]}, 400, "not text"),
        ({"q": "\ud800"}, 400, "not text"),
        ({"target": "xx"}, 400, "Unknown language code xx"),
        ({"format": "pdf"}, 400, "not supported"),
        ({"alternatives": "many"}, 400, "not a number"),
        ({"api_key": None}, 403, "API key"),
        ({"q": "x" * (MAX_CHARACTERS + 1)}, 413, "limit"),
        ({"q": "<b>" * 1000, "format": "html"}, 400, "nest deeper"),
        ({"path": "translate_file"}, 400, "missing file"),
        ({"path": "translate_file", "files": {"file": ("a.pdf", "x")}}, 400, "PDF"),
        ({"path": "translate_file", "files": {"file": ("a.xlf", "<xliff>\n<")}}, 400, "a.xlf, line 2"),
    ):
        answer = server.post(**given)
        assert (answer.status_code, message in answer.json()["error"]) == (status, True), given
    as_json = {"Content-Type": "application/json"}
    assert requests.post(f"{server.url}/translate", "[" * 100_000, headers=as_json).status_code == 400
    unannounced = (b" " * 100_000 for _ in range(MAX_REQUEST // 100_000 + 1))
    assert requests.post(f"{server.url}/translate", unannounced, headers=as_json).status_code == 413
    connection = http.client.HTTPConnection(server.url.removeprefix("http://"), timeout=60)
    connection.request("POST", "/translate_file", headers={"Content-Length": MAX_UPLOAD + 1})  # and no body
    assert f"{MAX_UPLOAD:,} bytes" in json.load(connection.getresponse())["error"]
    connection.close()
    assert server.post().ok


def test_mistakes_at_the_start_are_named(polygon, run, server, tmp_path):
    polygon("serve", run, "--port", server.url.rpartition(":")[2], fails="Cannot listen")
    polygon("serve", run, "--api_key", "", fails="empty")
    (tmp_path / "terms.tsv").write_text("man\thomme\n")
    polygon("serve", run, "--port", 0, "--glossary", tmp_path / "terms.tsv", fails="as in en-fr=")


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on the PATH")
def test_the_page(server, translator, run, tmp_path):
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        fetched = []
        page.on("request", lambda request: fetched.append(request.url))
        page.goto(server.url)
        expect(page.locator("#draft")).to_contain_text("machine draft")
        expect(page.locator("#scores")).to_contain_text(
            re.compile(rf"{int(Record.load(run).test['en>fr']['chrf'] + 0.05)}\.\d")
        )
        expect(page.locator("#scores tbody tr")).to_have_count(6)
        page.fill("#text", SENTENCE)
        expect(page.locator("#status")).to_have_text("Invalid API key.")
        page.fill("#key", KEY)
        expect(page.locator("#translation")).to_have_value(french := translator.translate(SENTENCE, "en", "fr"))
        page.click("#swap")
        expect(page.locator("#translation")).to_have_value(translator.translate(french, "fr", "en"))
        page.click("#swap")

        markup = "<img src=x onerror='document.title=1'>"
        page.fill("#text", f"{SENTENCE} {markup}")
        expect(page.locator("#alternatives li")).to_contain_text([markup] * 3)
        assert page.locator("img").count() == 0 and page.title() == "Translate"

        (tmp_path / "a.csv").write_text(f"house,book\n{SENTENCE},{SENTENCE}\n")
        page.set_input_files("#file", tmp_path / "a.csv")
        page.fill("#column", "book")
        page.click("#send")
        with page.expect_download() as download:
            page.click("#download")
        assert download.value.path().read_text("utf-8") == f"house,book\n{SENTENCE},{french}\n"
        assert download.value.suggested_filename == "a.fr.csv"
    assert all(url.removeprefix("blob:").startswith(server.url) for url in fetched)
