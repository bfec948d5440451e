"""From the gate's options to its two sides. A stored report must fit what was asked for."""

import dataclasses
import time
from dataclasses import dataclass

from bootgate.core.errors import UsageError
from bootgate.gate import stored
from bootgate.gate.runs import Source
from bootgate.report.model import Report
from bootgate.runner.settings import RunSettings


@dataclass(frozen=True)
class Request:
    settings: RunSettings
    # None when the user named none: an image then runs `full`, and a report may be of any.
    suite: str | None
    names_profile: bool

    def sources(self, candidate: str, baseline: str | None) -> tuple[Source, Source | None]:
        self.settings.check_times()
        self.settings.check_tests()
        new = self._source("candidate", candidate)
        old = None if baseline is None else self._source("baseline", baseline)
        if new.stored:
            self._check_candidate(candidate, new.stored, boots=bool(old and not old.stored))
        return new, old

    def _source(self, role: str, given: str) -> Source:
        asked = self.settings
        source = Source.parse(role, given, asked.cluster, self.suite or "full", asked.out)
        if source.stored:
            profile = asked.cluster.resolve(of_any_image=True)
            named = profile if self.names_profile else None
            # A profile's own version is only a default, which a named image replaces.
            replaced = source.stored.image.source == "named" and asked.cluster.kubernetes is None
            version = None if replaced else profile.kubernetes
            if why := stored.why_foreign(source.stored, named, version):
                raise UsageError(f"--{role}: {given} {why}")
            return source
        scale = [] if asked.timeout_scale == 1 else ["--timeout-scale", f"{asked.timeout_scale:g}"]
        seconds = asked.deadline_seconds()
        return dataclasses.replace(
            source,
            arguments=[*source.arguments, *scale, *asked.test_flags()],
            due=seconds and time.monotonic() + seconds,
        )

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
        own = report.setting.own_tests and not (self.suite or report.setting.added_tests)
        if not own and (why := stored.why_partial(report, self.suite)):
            raise UsageError(f"{given} {why}")


def notes(candidate: Source, baseline: Source | None) -> list[str]:
    said = [
        f"The {side.role}'s reports are in {side.folder}, since {side.role}/ holds an input."
        for side in (candidate, baseline)
        if side and side.folder.name != side.role
    ]
    if (report := candidate.stored) and report.booted and report.suite_tests is None:
        said.append("The candidate's report is from an earlier release, which had fewer tests.")
    return said
