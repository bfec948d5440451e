"""From the gate's options to its two sides. A stored report must fit what was asked for."""

import dataclasses
import re
import time
from dataclasses import dataclass
from pathlib import Path

from bootgate.changes import images
from bootgate.config.project import SUITES
from bootgate.core.errors import UsageError
from bootgate.gate import own_tests, stored
from bootgate.gate.runs import Source
from bootgate.report import files
from bootgate.report.model import Report, Setting
from bootgate.rollout import plan as plans
from bootgate.runner.settings import RunSettings


@dataclass(frozen=True)
class Request:
    settings: RunSettings
    # None when the user named none: an image then runs `full`, and a report may be of any.
    suite: str | None
    names_profile: bool
    fresh_baseline: bool = False
    rollout: bool = False
    bisect: bool = False

    def sources(self, candidate: str, baseline: str | None) -> tuple[Source, Source | None]:
        options = self.settings.cluster
        if options.image is not None:
            raise UsageError(
                "the gate takes its images from --candidate and --baseline, not --image"
            )
        self.settings.check_times()
        self.settings.check_tests()
        new = self._source("candidate", candidate, self.suite or "full")
        # A larger suite would have tests that a stored candidate seems to have lost.
        ran = new.stored.setting.suite if new.stored else None
        suite = self.suite or (ran if ran in SUITES else None) or "full"
        old = None if baseline is None else self._source("baseline", baseline, suite)
        if new.stored:
            self._check_candidate(candidate, new.stored, boots=bool(old and not old.stored))
        if old and old.stored:
            self._check_baseline(str(baseline), old.stored, new)
        elif baseline and new.stored:
            self._check_alike(candidate, new.stored)
        if self.fresh_baseline and (not old or old.stored):
            raise UsageError("--fresh-baseline needs an image as --baseline")
        if self.bisect:
            if not old or old.stored or new.stored:
                raise UsageError("--bisect needs an image as --candidate and another as --baseline")
            images.check({"--baseline": old.image, "--candidate": new.image}, options)
        if self.rollout:
            if not old:
                raise UsageError("--rollout needs a --baseline to start from")
            plans.check_profile(options)
        return new, old

    def _source(self, role: str, given: str, suite: str) -> Source:
        if not given.strip():
            raise UsageError(f"--{role} is empty; give an image or a report.json")
        asked, seconds = self.settings, self.settings.deadline_seconds()
        place, due = asked.out / role, seconds and time.monotonic() + seconds
        if not _is_report(file := Path(given)):
            images.check({f"--{role}": given}, asked.cluster)
            options = dataclasses.replace(asked.cluster, image=given)
            own = dataclasses.replace(asked, cluster=options, suite=suite)
            return Source(
                role, place, due=due, image=given, settings=own, arguments=own.flags(None)
            )
        report, profile = files.read(file), asked.cluster.resolve(of_any_image=True)
        named = profile if self.names_profile else None
        # A profile's own version is only a default, which a named image replaces.
        replaced = report.image.source == "named" and asked.cluster.kubernetes is None
        if why := stored.why_foreign(report, named, None if replaced else profile.kubernetes):
            raise UsageError(f"--{role}: {given} {why}")
        return Source(role, place, stored=report, file=files.locate(file), due=due)

    def _check_candidate(self, given: str, report: Report, *, boots: bool) -> None:
        options = self.settings.cluster
        for flag, value in (
            ("--node-setup", options.node_setup),
            ("--node-file", options.node_files),
            ("--replace-image", options.replace_images),
            ("--tests", not report.setting.added_tests and self.settings.tests),
            ("--assets", None if boots else options.assets),
        ):
            if value:
                raise UsageError(f"{flag} cannot change {given}, a stored report; give the image")
        # The user's own tests are judged for what they are, unless a suite is asked for.
        own = stored.is_own_selection(report.setting) and not (self.suite or report.shard)
        if not own and (why := stored.why_partial(report, self.suite)):
            raise UsageError(f"{given} {why}")
        if why := own_tests.why_not_run(report, self.settings):
            raise UsageError(f"--tests: {given}, a stored report, {why}; give the image")

    def _check_baseline(self, given: str, report: Report, candidate: Source) -> None:
        asked = self.settings
        ran = Setting(suite=asked.suite, added_tests=[*map(str, asked.tests)])
        why = stored.why_no_baseline(report, candidate.stored.setting if candidate.stored else ran)
        if not (why or candidate.stored):
            why = self._why_other_profile(report)
        if why:
            raise UsageError(f"--baseline: {given} {why}")

    def _check_alike(self, given: str, candidate: Report) -> None:
        """The baseline is about to be run, with the options that were given."""
        if stored.is_own_selection(candidate.setting):
            raise UsageError(
                f"{given} ran only {candidate.setting.selection}, so the baseline must be a report "
                "of the same tests"
            )
        if why := self._why_other_profile(candidate):
            raise UsageError(f"--candidate: {given} {why}")

    def _why_other_profile(self, report: Report) -> str:
        """The other side is an image, so even the default profile counts."""
        if self.settings.cluster.as_container and stored.on_vms(report):
            return "ran on virtual machines, which a run with --as-container cannot be held to"
        why = stored.why_foreign(report, self.settings.cluster.resolve(of_any_image=True))
        return why and f"{why}; give its profile as --profile"


def _is_report(path: Path) -> bool:
    if path.suffix.lower() in (".json", ".xml", ".html", ".md"):
        return True
    try:
        if path.is_dir():
            return (path / "report.json").exists() or (path / "gate.json").exists()
        with path.open("rb") as file:
            start = file.read(64)
    except OSError:
        return False
    return not start or bool(re.match(rb"(\xef\xbb\xbf|\xff\xfe)?\s*[{\[]", start))
