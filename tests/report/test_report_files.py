import json
from xml.etree import ElementTree

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from bootgate.core.errors import HostError, UsageError
from bootgate.report import files, junit, markdown, terminal
from bootgate.report.finding import Finding
from bootgate.report.folder import REPORTS
from bootgate.report.model import Image, Moment, NotCovered, Reach, Report, TestResult

LOG = "<b>x</b> [red]y[/] \x1b[2J\0 ]]> ``` | ![i](p.png) **z**\n::error::e\n# h"


def report_of(words, verdict="fail"):
    return Report(
        verdict=verdict,
        seconds=10,
        reason=words,
        command=words,
        image=Image(ref=words, digest=words),
        components={words: words},
        added=[words],
        warnings=[words],
        tests=[TestResult(id=words, outcome="failed", seconds=1, message=words, repeat=words)],
        not_covered=[NotCovered(what=words + "!", why=words)],
        findings=[Finding(id=words, node=words, summary=words, evidence=[words], fix=words)],
        timings={words: 1},
        timeline=[Moment(kind="fault", name=words, node=words, start=1, end=2, detail=words)],
        reachability=[Reach(source=words, target=words, via=words, ok=False, detail=words)],
    )


def test_written_report_reads_back(tmp_path):
    files.write(report_of(LOG), tmp_path / "new folder")
    assert {file.name for file in (tmp_path / "new folder").iterdir()} == set(REPORTS)
    assert files.read(tmp_path / "new folder") == report_of(LOG)
    assert "<b>x" not in (tmp_path / "new folder/report.html").read_text()


def test_unwritable_folder_is_the_hosts_fault(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(HostError, match="cannot write"):
        files.write(report_of("x"), tmp_path / "file")


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda text: text[:200], "cut short"),
        (lambda text: "", "cut short"),
        (lambda text: text.replace('"seconds":10.0', '"seconds":NaN'), "NaN is not a number"),
        (lambda text: '{"name": "web"}', "not a bootgate report"),
        (lambda text: "[]", "not a bootgate report"),
        (lambda text: '{"format": 1}', "not a bootgate report: verdict"),
        (lambda text: json.dumps(json.loads(text) | {"format": 2}), "format 2 is newer"),
    ],
)
def test_spoilt_report_is_refused(tmp_path, spoil, message):
    (tmp_path / "r.json").write_text(spoil(report_of("x").model_dump_json()))
    with pytest.raises(UsageError, match=message):
        files.read(tmp_path / "r.json")


@pytest.mark.parametrize(("verdict", "count"), [("error", "errors"), ("fail", "failures")])
def test_run_that_ended_before_any_test_is_red_in_junit(verdict, count):
    report = report_of("no engine", verdict).model_copy(update={"tests": []})
    suite = ElementTree.fromstring(junit.render(report))[0]
    assert suite.get(count) == "1"
    assert suite.find("testcase")[0].get("message") == "no engine"


@settings(derandomize=True, deadline=None, database=None, max_examples=60)
@given(st.lists(st.text() | st.sampled_from([LOG, *LOG.split(" "), "\n", "\r"])).map("".join))
def test_any_log_text_stays_text(words):
    assert len(ElementTree.fromstring(junit.render(report_of(words))).findall("*/testcase")) == 3

    def markup(words):
        blocks = MarkdownIt().enable("table").parse(markdown.render(report_of(f"a{words}a")))
        tokens = [token for block in blocks for token in (block, *(block.children or ()))]
        return [token.type for token in tokens if token.type != "text"]

    assert markup(words) == markup("")


def test_summary_stays_within_githubs_limit():
    report = report_of("x" * 10_000)
    report.tests *= 500
    assert len(markdown.render(report).encode()) < 1 << 20


def test_terminal_shows_log_text_without_obeying_it(capsys):
    terminal.show(report_of(LOG))
    shown = capsys.readouterr().out
    assert r"[red]y[/] \x1b[2J\x00" in shown
    assert "::error" not in shown
    assert "1 failed, 1 not covered" in shown
