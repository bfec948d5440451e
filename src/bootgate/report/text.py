"""Make log text safe to show, and say the things that every report says."""

import re
from collections import Counter

from bootgate.report.model import Report, TestResult

_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
# What XML forbids, what a terminal obeys, and what reverses the direction of text.
_UNSAFE = re.compile(
    "[\0-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)

HEADLINES = {
    "pass": "Every selected test passed",
    "fail": "The cluster or the image is at fault",
    "error": "The run could not be done; this says nothing about the image",
}


def printable(text: str) -> str:
    """Drop colour codes, and spell out every other control character."""
    text = _COLOUR.sub("", text).replace("\r\n", "\n")
    return _UNSAFE.sub(lambda match: ascii(match[0])[1:-1], text)


def shorten(text: str, limit: int) -> str:
    """Keep both ends: a failure starts with what was expected and ends with what was seen."""
    return text if len(text) <= limit else f"{text[: limit // 2]} [...] {text[-limit // 2 :]}"


def first_line(text: str) -> str:
    return shorten(text.strip().partition("\n")[0], 300)


def without_cluster(words: str, report: Report) -> str:
    """Every node's name starts with its cluster's, which differs from run to run."""
    nodes = report.setting.nodes
    cluster = re.match(r"bootgate-.*-(?=control-plane)", nodes[0]) if nodes else None
    return words.replace(cluster[0], "") if cluster else words


def failed_tests(report: Report) -> list[TestResult]:
    return [test for test in report.tests if test.outcome in ("failed", "error")]


def reason(report: Report) -> str:
    """Without the message of a failed test, which stands with that test."""
    for test in failed_tests(report):
        if (message := test.message.strip()) and f" failed: {message}" in report.reason:
            return report.reason.replace(f": {message}", "")
    observation = report.reason.partition("\n")[0]
    messages = (test.message.partition("\n")[0] for test in failed_tests(report))
    repeated = any(each and observation.endswith(each) for each in messages)
    return observation if repeated else report.reason


def node_images(report: Report) -> list[tuple[str, str]]:
    return [(n.name, f"Kubernetes {n.kubernetes} from {n.image.ref}") for n in report.nodes]


def rollout_steps(report: Report) -> list[tuple[str, str]]:
    return [
        (
            " on ".join(filter(None, (step.name, step.node))),
            f"{step.failed} of {step.requests} requests failed; "
            f"the longest gap was {step.longest_gap:.1f} s",
        )
        for step in report.rollout
    ]


def tally(report: Report) -> str:
    """Such as "12 passed, 1 failed, 3 not covered in 95 s"."""
    counts = Counter[str](test.outcome for test in report.tests)
    parts = [
        f"{counts[name]} {name}"
        for name in ("passed", "failed", "error", "skipped")
        if counts[name]
    ]
    parts = parts or ["no test ran"]
    if report.not_covered:
        parts.append(f"{len(report.not_covered)} not covered")
    return f"{', '.join(parts)} in {report.seconds:.0f} s"


def subject(report: Report) -> str:
    """Such as "kind-flannel, Kubernetes 1.34.3, smoke suite"."""
    setting = report.setting
    ran = [*(node.kubernetes for node in report.nodes), setting.kubernetes]
    versions = dict.fromkeys(ran)
    parts = (
        setting.profile,
        setting.kubernetes and f"Kubernetes {' and '.join(versions)}",
        setting.suite and f"{setting.suite} suite",
        setting.rollout and f"{setting.rollout} rollout",
        report.shard and f"shard {report.shard.index} of {report.shard.count}",
    )
    return ", ".join(part for part in parts if part)
