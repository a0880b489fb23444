"""The HTML pages, in Chromium."""

import shutil

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

from hintt import Segment, Transcript
from hintt.data import seglst
from hintt.score.bootstrap import estimate
from tests.chat_server import change, segments_asked
from tests.helpers import MINI, QUICK, SAMPLE, TINY

HOSTILE = "</script><img src=x onerror=document.title='ran'>"


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as driver:
        quiet = ["--disable-background-networking", "--disable-component-update"]
        yield driver.chromium.launch(executable_path=shutil.which("chromium"), args=quiet)


@pytest.fixture
def visit(browser):
    context, faults = browser.new_context(offline=True), []
    page = context.new_page()
    page.on("pageerror", lambda error: faults.append(error))
    page.on("request", lambda r: r.url.startswith(("file:", "data:", "blob:")) or faults.append(r))
    yield lambda path: page.goto(path.as_uri()) and page
    context.close()
    assert not faults


@pytest.mark.browser
def test_a_word_plays_and_search_finds(hintt, visit, tmp_path):
    hintt("transcribe", SAMPLE, *QUICK, "--out", tmp_path, "--format", "html")
    page = visit(tmp_path / "sample.html")
    expect(page.locator(".lane")).to_have_count(3)
    (word := page.get_by_text("builder")).click()
    expect(word).to_have_class("now")
    assert page.locator("audio").evaluate("a => [a.paused, Math.round(a.duration)]") == [False, 28]
    assert page.locator("audio").evaluate("a => a.currentTime") == pytest.approx(10.2, abs=1)
    page.get_by_role("searchbox").fill("THE garden")
    expect(page.locator("section:visible")).to_have_count(2)
    expect(page.locator(".found")).to_have_count(4)


@pytest.mark.browser
def test_any_script_and_any_text(hintt, visit, tmp_path):
    segments = (
        Segment("S1", 0, 2, "สวัสดีครับ วันนี้อากาศดี", "th"),
        Segment("S2", 2, 4, "آج موسم اچھا ہے۔", "ur", flags=("loop",)),
        Segment(HOSTILE, 4, 6, HOSTILE, HOSTILE),
    )
    (path := tmp_path / "a.json").write_text(
        seglst.dumps([Transcript("a", segments, gaps=((6, 9),))])
    )
    hintt("export", path, "--format", "html", "--out", tmp_path)
    page = visit(tmp_path / "a.html")
    assert page.locator("section p").all_inner_texts() == [*(s.text for s in segments), ""]
    assert page.locator(".flagged small").all_inner_texts() == ["loop", "not transcribed"]
    first, second = (page.locator("[lang=ur] span").nth(n).bounding_box()["x"] for n in (0, 1))
    assert first > second
    assert page.title() == "a"
    page.get_by_role("searchbox").fill("อากาศ")
    expect(page.locator("section:visible")).to_have_count(1)
    page.locator("[type=file]").set_input_files(SAMPLE)
    page.wait_for_function("() => document.querySelector('audio').duration > 27")


@pytest.mark.browser
def test_an_experiments_page(stages, chat, visit, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))  # Where MeetEval keeps its copy of D3.
    (tmp_path / "meeteval").mkdir()
    (tmp_path / "meeteval" / "d3.js").write_text("")
    chat.answer = lambda m: {
        "changes": [change(1, 1, segments_asked(m)[1][0] + " so"), change(2, 1, HOSTILE)]
    }
    system = {"extends": "laptop", "asr": TINY, "llm": chat.llm}
    stages(
        "mask decode correct report",
        "--set",
        "speakers.max=1",
        "--tag",
        "one",
        corpus=MINI,
        **system,
    )
    stages("decode correct report")
    page = visit(stages.exp / "report.html")
    assert page.locator("#dev-locales td:first-child").all_inner_texts() == [
        "en-GB",
        "en-US",
        "Mean",
    ]
    before, other = (
        row.split("\t") for row in page.locator("#dev-rivals tr").all_inner_texts()[1:]
    )
    assert float(before[1]) > 0 > float(other[1])
    expect(page.locator("#dev-changes")).to_contain_text(HOSTILE)
    page.locator("#dev-worst a").first.click()
    expect(page.locator(".meeteval-viz")).to_have_count(1)
    share = visit(stages.exp.with_name("one") / "report.html").locator("#dev-locales td").last
    assert int(share.inner_text().strip("%\n ")) > 70


def test_intervals_cover_the_truth_and_pairing_narrows_them():
    random, covered = np.random.default_rng(0), []
    for _ in range(100):
        errors = random.poisson(random.gamma(4, 5, 40))
        ours = {n: {"locale": n % 2, "length": 100, "tcp_errors": x} for n, x in enumerate(errors)}
        low, high = estimate(ours, "tcpwer").interval
        covered.append(low < 20 < high)
    assert 0.85 < np.mean(covered) < 1
    theirs = {n: counts | {"tcp_errors": counts["tcp_errors"] + 1} for n, counts in ours.items()}
    assert estimate(ours, "tcpwer", theirs).interval == pytest.approx((-1, -1))
    assert estimate({0: ours[0]}, "tcpwer").interval is None
