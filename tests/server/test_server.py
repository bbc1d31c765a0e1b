"""The real command on a free port of loopback, called as real clients call it."""

import json
import os
import shutil
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from urllib.error import HTTPError
from urllib.parse import urlencode
from urllib.request import Request, urlopen

import pytest
from echo import translator
from libretranslatepy import LibreTranslateAPI
from support import add_toy, run, toy_sentences

from graftmt.languages import Direction
from graftmt.server import batching
from graftmt.settings import Search

KEY = "sésame"
SOURCES, PIVOTS, TARGETS = (toy_sentences(tag, 64, 3) for tag in ("qaa", "qab", "qac"))


@pytest.fixture(scope="module")
def url(toy_model, onward_model, tmp_path_factory):
    grown = tmp_path_factory.mktemp("served") / "<b>grown"
    add_toy(toy_model, "qaa:qad", grown, "--steps=110")
    command = [sys.executable, "-m", "graftmt", "serve", toy_model, onward_model, grown, "--port=0"]
    command.append("--allow-origin=https://friend.example")
    environment = os.environ | {"GRAFTMT_API_KEY": KEY}
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=environment) as server:
        try:
            yield server.stderr.readline().split()[-1]
        finally:
            server.terminate()


def call(url, path="/translate", body=None, headers=(), **fields):
    fields = {"source": "qaa", "target": "qab", "api_key": KEY} | fields
    headers = {"Content-Type": "application/json"} | dict(headers)
    try:
        with urlopen(
            Request(url + path, json.dumps(fields).encode() if body is None else body, headers)
        ) as reply:
            return reply.status, json.load(reply)
    except HTTPError as error:
        return error.code, json.load(error)


def test_libretranslatepy(url):
    client = LibreTranslateAPI(url + "/", KEY)
    assert (
        client.translate(f"{SOURCES[0]}\n\n  {SOURCES[1]} ", "qaa", "qab")
        == f"{PIVOTS[0]}\n\n  {PIVOTS[1]} "
    )
    assert client.detect(PIVOTS[0])[0]["language"] == "qab"
    assert {each["code"]: each["targets"] for each in client.languages()} == {
        "qaa": ["qab", "qac", "qad"], "qab": ["qac"], "qac": [], "qad": [],
    }  # fmt: skip


def test_weblate_sends_a_list_and_gets_as_many_back(url):
    assert call(url, q=[*SOURCES[:3], ""]) == (200, {"translatedText": [*PIVOTS[:3], ""]})


def test_fields_may_come_in_the_query(url):
    query = urlencode({"q": SOURCES[0], "source": "QAA", "target": "qab", "api_key": KEY})
    assert call(url, f"/translate?{query}", b"")[1] == {"translatedText": PIVOTS[0]}


def test_a_form_may_hold_unescaped_text(url):
    body, form = f"q=😀&source=qaa&target=qab&api_key={KEY}", "application/x-www-form-urlencoded"
    assert (
        call(url, body=body.encode(), headers={"Content-Type": form})[1]["translatedText"] == "😀"
    )


def test_a_pair_that_no_model_has_goes_through_two(url):
    assert call(url, q=SOURCES[0], target="qac")[1] == {
        "translatedText": TARGETS[0],
        "pivotText": PIVOTS[0],
    }


def test_auto_html_and_alternatives(url):
    reply = call(url, q=f"<p><b>{SOURCES[0]}</b></p>", source="auto", format="html")[1]
    assert reply["translatedText"] == f"<p><b>{PIVOTS[0]}</b></p>"
    assert reply["detectedLanguage"]["language"] == "qaa"
    others = call(url, q=SOURCES[0], alternatives=2)[1]["alternatives"]
    assert len(others) == 2 and PIVOTS[0] not in others
    reply = call(url, q=[SOURCES[0], "baba %s dada"])[1]
    assert reply["needsReview"] == [False, True] and reply["translatedText"][1].count("%s") == 1


def test_concurrent_clients_each_get_their_own_reply(url):
    def ask(n):
        return call(url, q=SOURCES[n], target=["qab", "qac"][n % 2])[1]["translatedText"]

    with ThreadPoolExecutor(16) as clients:
        assert list(clients.map(ask, range(64))) == list(map(ask, range(64)))


@pytest.mark.parametrize(
    ("request_", "status", "words"),
    [
        ({}, 400, "Give q"),
        ({"q": ["a", 1]}, 400, "Give q"),
        ({"q": "a", "target": None}, 400, "Give target"),
        ({"q": "a", "target": "de"}, 400, "not supported"),
        ({"q": "a", "format": "pdf"}, 400, "text or html"),
        ({"q": "a", "alternatives": -1}, 400, "0 to 10"),
        ({"q": "a", "model": "none"}, 400, "no model"),
        ({"q": "\ud800"}, 400, "not valid JSON"),
        ({"q": "a" * 200_001}, 400, "200,000 characters"),
        ({"q": "a\n" * 340_000}, 400, "1,000,000 bytes"),
        ({"body": b"[" * 100_000}, 400, "not valid JSON"),
        ({"q": "a", "api_key": ""}, 400, "needs an api_key"),
        ({"q": "a", "api_key": "x"}, 403, "wrong"),
        ({"path": "/models", "api_key": "x"}, 403, "wrong"),
        ({"q": "a", "headers": {"Origin": "https://stranger.example"}}, 403, "other origins"),
        ({"q": "a", "headers": {"Host": "stranger.example"}}, 403, "only on localhost"),
        ({"path": "/absent/path"}, 404, "Not Found"),
    ],
)
def test_refusals(url, request_, status, words):
    code, reply = call(url, **request_)
    assert code == status and words in reply["error"]


def test_an_allowed_origin_may_call(url):
    assert call(url, q="baba", headers={"Origin": "https://friend.example"})[0] == 200


def test_a_taken_port_is_named(url, toy_model):
    outcome = run("serve", toy_model, "--port", url.rpartition(":")[2])
    assert outcome.code == 2 and "Cannot listen" in outcome.err


def test_the_queue_is_bounded_and_a_fault_stays_with_its_request(monkeypatch):
    monkeypatch.setattr(batching, "MOST_WAITING", 20)
    go, batcher = threading.Event(), batching.Batcher()
    scripted = translator(lambda text: go.wait() and {"a": "x", "b": "y"}[text])
    work = scripted, Direction("en", "de"), Search()
    first, faulty, last = (batcher.submit(work, [line]) for line in "acb")
    with pytest.raises(batching.Busy):
        batcher.submit(work, ["a"] * 10)
    go.set()
    assert [each.result(10)[0][0].text for each in (first, last)] == ["x", "y"]
    assert isinstance(faulty.exception(10), KeyError)


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_the_page(url, tmp_path):
    from playwright.sync_api import expect, sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page, errors = browser.new_page(viewport={"width": 1100, "height": 850}), []
        page.on("pageerror", lambda error: errors.append(error))
        page.goto(url)
        page.get_by_label("API key").fill(KEY)
        page.get_by_label("Text to translate").fill(SOURCES[0])
        page.get_by_label("Compare two models").check()
        left, right = page.locator("section").all()
        expect(left.locator("output")).to_have_text(PIVOTS[0])
        expect(right.locator("output")).to_have_text(PIVOTS[0])
        expect(right.get_by_label("Model")).to_have_value("<b>grown")
        expect(right.locator("table")).to_contain_text("kept")
        expect(right.locator("svg")).to_have_count(2)
        page.screenshot(path=tmp_path / "compare.png")

        page.get_by_label("Into").select_option("qac")
        expect(left.locator(".pivot span")).to_have_text(PIVOTS[0])
        page.get_by_label("Text to translate").fill(f"{SOURCES[0]} <img src=x>")
        expect(left.locator("output")).to_have_text(f"{TARGETS[0]} <img src=x>")
        page.screenshot(path=tmp_path / "pivot.png")
        assert not errors and not page.locator("img").count()
