"""junit.xml, in the dialect that Jenkins and GitHub's test reporters read."""

from collections.abc import Sequence
from xml.etree import ElementTree

from bootgate.report import text
from bootgate.report.model import Report, TestResult

_ELEMENTS = {"failed": "failure", "error": "error", "skipped": "skipped"}


def render(report: Report) -> str:
    tests = list(report.tests)
    ran = {test.id for test in tests}
    tests += [
        TestResult(id=gap.what, outcome="skipped", seconds=0, message=f"not covered: {gap.why}")
        for gap in report.not_covered
        if gap.what not in ran
    ]
    if report.verdict != "pass":
        # Readers see only test cases, and the run may have ended before or outside any test.
        causes = [f"{finding.id}: {finding.summary}" for finding in report.findings]
        verdict = TestResult(
            id="verdict",
            outcome="failed" if report.verdict == "fail" else "error",
            seconds=0,
            message="\n".join([report.reason or text.HEADLINES[report.verdict], *causes]),
            repeat=report.command,
        )
        tests.insert(0, verdict)
    properties = {"image": report.image.ref, "digest": report.image.digest, **report.components}
    return suite(f"bootgate {text.subject(report)}".strip(), tests, report.seconds, properties)


def suite(
    name: str, tests: Sequence[TestResult], seconds: float, properties: dict[str, str]
) -> str:
    outcomes = [test.outcome for test in tests]
    totals = {
        "name": name,
        "tests": str(len(tests)),
        "failures": str(outcomes.count("failed")),
        "errors": str(outcomes.count("error")),
        "time": f"{seconds:.3f}",
    }
    root = ElementTree.Element("testsuites", totals)
    parent = ElementTree.SubElement(
        root, "testsuite", totals, skipped=str(outcomes.count("skipped"))
    )
    listed = ElementTree.SubElement(parent, "properties")
    for key, value in properties.items():
        ElementTree.SubElement(listed, "property", name=key, value=value)
    parent.extend([_case(test) for test in tests])
    ElementTree.indent(root)
    body = text.printable(ElementTree.tostring(root, encoding="unicode"))
    return f'<?xml version="1.0" encoding="utf-8"?>\n{body}\n'


def _case(test: TestResult) -> ElementTree.Element:
    file, separator, name = test.id.partition(".py::")
    case = ElementTree.Element(
        "testcase",
        classname=f"bootgate.{file.replace('/', '.')}" if separator else "bootgate.run",
        name=name or test.id,
        time=f"{test.seconds:.3f}",
    )
    if tag := _ELEMENTS.get(test.outcome):
        result = ElementTree.SubElement(case, tag, message=text.first_line(test.message))
        repeat = f"\n\nRepeat: {test.repeat}" if test.repeat else ""
        result.text = text.shorten(test.message, 50_000) + repeat
    return case
