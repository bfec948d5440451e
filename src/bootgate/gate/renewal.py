"""A stored baseline that can no longer be compared with, and how to record it again."""

import re
import shlex
from contextlib import suppress
from pathlib import Path

from bootgate.artifacts.images.references import LOCAL
from bootgate.gate import compare
from bootgate.gate.runs import Source
from bootgate.inspection import compare as behaviours
from bootgate.inspection.behaviour import record
from bootgate.report.behaviour import Area, Gap
from bootgate.report.model import Report

_FOLDER = "renewed-baseline"
_EDITING = {"--node-setup", "--node-file", "--replace-image"}
# How `added` lists what each of those gave, with its digest.
_EDIT = re.compile(rf"(?:set-up script |/.* from |the image {LOCAL}/replaced/).* \((sha256:\w+)\)")


def foreseen(baseline: Report) -> list[Gap]:
    """What any run of this release would find it to lack, so that none is spent on finding out."""
    if compare.unusable(baseline, None):
        return []
    whole = {role: dict.fromkeys(record.AREAS, Area()) for role in baseline.behaviour}
    gaps = behaviours.between(baseline, baseline.model_copy(update={"behaviour": whole})).gaps
    return [gap for gap in gaps if gap.side == "baseline"]


def commands(baseline: Source, waivers: Path | None, suite: str = "") -> list[str]:
    """`suite` takes the place of the one that it ran."""
    if not (baseline.stored and baseline.file):
        return []
    run = _run(baseline.stored)
    if suite:
        at = run.index("--suite") if "--suite" in run else len(run)
        run[at : at + 2] = "--suite", suite
    promote = ["bootgate", "promote", _FOLDER, "--baseline", str(baseline.file)]
    return [
        shlex.join([*run, "--out", _FOLDER]),
        shlex.join([*promote, *(["--waivers", str(waivers)] if waivers else [])]),
    ]


def is_of_same_image(one: Report, other: Report) -> bool:
    """A digest leaves out what options did to the image, so that is compared too."""
    if _edits(one) != _edits(other):
        return False
    # bootgate's own image is built anew by each of its releases.
    ours = "named" not in (one.image.source, other.image.source)
    alike = ours and one.setting.kubernetes == other.setting.kubernetes
    return alike or one.image.digest == other.image.digest


def _edits(report: Report) -> set[str]:
    """The same command runs another script once that file has been edited."""
    digests = {found[1] for found in map(_EDIT.fullmatch, report.added) if found}
    return digests | (_EDITING & {*_run(report)})


def _run(report: Report) -> list[str]:
    with suppress(ValueError):
        words = shlex.split(report.command)
        if words[:2] == ["bootgate", "run"] and not {"--", "--name"} & {*words}:
            return words
    ran = report.setting
    named = report.image.source == "named" or not ran.kubernetes
    options = {
        "--profile": ran.profile,
        **({"--image": report.image.ref} if named else {"--kubernetes": ran.kubernetes}),
        "--suite": ran.suite,
    }
    return ["bootgate", "run", *(word for pair in options.items() if pair[1] for word in pair)]
