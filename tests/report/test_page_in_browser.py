import os
import shutil
from datetime import date
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright
from stored_reports import PASS, image
from test_report_files import LOG, report_of

from bootgate.artifacts import system
from bootgate.gate import compare, output
from bootgate.report import files
from bootgate.report.finding import Finding

pytestmark = pytest.mark.browser
STORED = Path(__file__).with_name("stored")


@pytest.fixture(scope="module")
def browser():
    def find():
        return shutil.which("google-chrome") or shutil.which("chromium")

    if not find():
        if not (system.is_root() or os.environ.get("CI")):
            pytest.skip(f"needs Chromium: {system.install_command(['chromium'])}")
        system.require("chromium", purpose="The report's test")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=find(), timeout=120_000)


@pytest.fixture
def open_page(browser, tmp_path):
    """Opens the report.html in tmp_path, which must fetch nothing and cause no complaint."""
    heard = []
    context = browser.new_context(offline=True)

    def opened(width=1200):
        page = context.new_page()
        page.set_viewport_size({"width": width, "height": 800})
        page.on("request", lambda asked: asked.is_navigation_request() or heard.append(asked.url))
        page.on("console", lambda message: heard.append(message.text))
        page.goto((tmp_path / "report.html").as_uri())
        return page

    yield opened
    context.close()
    assert heard == []


@pytest.mark.parametrize("width", [400, 1200])
def test_a_real_failure_has_its_verdict_on_the_first_screen(open_page, tmp_path, width):
    files.write(files.read(STORED / "format-1-fail.json"), tmp_path)
    page = open_page(width)

    assert page.inner_text("h1").startswith("FAIL")
    assert "two copies of" in page.inner_text("header")
    assert page.locator("header .reason").bounding_box()["y"] < 400
    assert page.locator("#failures .command").is_visible()
    assert page.evaluate("document.documentElement.scrollWidth") <= width


def test_each_node_has_a_timeline_drawn_to_scale(open_page, tmp_path):
    report = files.read(STORED / "format-1-pass.json")
    files.write(report, tmp_path)
    page = open_page()

    assert page.locator("#timeline h3").all_inner_texts() == ["cluster", *report.setting.nodes]
    step = next(moment for moment in report.timeline if moment.name == "install flannel")
    row = page.locator("#timeline .row", has_text=step.name)
    track, bar = (row.locator(part).bounding_box() for part in (".track", ".bar"))
    second = track["width"] / report.seconds
    assert (bar["x"] - track["x"]) / second == pytest.approx(step.start, abs=1)
    assert bar["width"] / second == pytest.approx(step.end - step.start, abs=1)
    assert page.locator("#reachability td.pass").count() == sum(r.ok for r in report.reachability)


def test_a_gates_page_shows_what_differs(open_page, tmp_path):
    new, old = (files.read(STORED / f"format-1-{name}.json") for name in ("fail", "pass"))
    gate = compare.decide(compare.Side(new), compare.Side(old), (), date.min)
    output.write(gate, new, tmp_path)

    shown = open_page().inner_text("body")

    for words in (
        "The candidate is blocked",
        "node:1.22.4 against node:1.34.3 ·",
        "newly fails",
        "v1.34.3 → v1.22.4",
    ):
        assert words in shown


@pytest.mark.parametrize("width", [400, 1200])
def test_a_decision_and_its_command_are_on_the_first_screen(open_page, tmp_path, width):
    flags = {"/etc/default/kubelet": "KUBELET_EXTRA_ARGS=--max-pods=20"}
    new = files.read(image(tmp_path / "new.json", {"kubelet.maxPods": "<img src=x>"}, files=flags))
    gate = compare.decide(compare.Side(new), compare.Side(files.read(PASS)), (), date.min)
    output.write(gate, new, tmp_path)
    page = open_page(width)

    for words in ("/etc/default/kubelet", "--max-pods=20", "110 → <img src=x>"):
        assert words in page.inner_text(".decision")
    command = page.locator(".decision .command")
    assert command.bounding_box()["y"] < 800
    command.click()
    assert page.evaluate("getSelection().toString()").startswith("bootgate accept ")
    assert page.evaluate("document.documentElement.scrollWidth") <= width


def test_what_follows_from_a_cause_is_folded_away(open_page, tmp_path):
    report = report_of("the cause")
    report.findings.append(Finding(id="api-down", summary="no answer", consequence_of="the cause"))
    files.write(report, tmp_path)
    page = open_page()

    assert "no answer" not in page.inner_text("header")
    page.click("text=Follows from the cause")
    assert "no answer" in page.inner_text("header")


def test_log_text_stays_text(open_page, tmp_path):
    files.write(report_of(f'"><img src=x></pre><script>document.write(1)</script>{LOG}'), tmp_path)
    page = open_page()

    assert page.locator("img, script").count() == 0
    assert "<script>document.write(1)</script><b>x</b>" in page.inner_text("#failures pre")
