"""Why the candidate differs: all that changed in the image, and on request the change at fault."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

from bootgate.changes import compare, images, outline
from bootgate.changes.bisect import output as bisect_output
from bootgate.changes.bisect import session, symptom, trials
from bootgate.changes.compare import Comparison
from bootgate.config.profile.options import ClusterOptions
from bootgate.core import atomic, interrupts
from bootgate.core.errors import BootgateError, UsageError
from bootgate.gate import causes
from bootgate.gate.model import Change, Gate
from bootgate.gate.runs import Source
from bootgate.inspection.diagnosis import baseline as clues
from bootgate.report import folder
from bootgate.report.model import WHOLE_RUN, Report
from bootgate.report.scrub import scrubbed
from bootgate.runner import child

DIFF, BISECT = "diff.json", "bisect"
_MOST_CHANGES = 300


@dataclass(frozen=True)
class Explainer:
    """It never changes the verdict: what it cannot do becomes a note."""

    baseline: Source
    candidate: Source
    options: ClusterOptions
    # For each trial's `bootgate run`. None if no bisect was asked for.
    bisect_flags: Sequence[str] | None

    def explain(self, gate: Gate, report: Report) -> None:
        old, new = gate.baseline, gate.candidate
        if gate.verdict == "error" or not (old and new):
            return
        if old.digest == new.digest or not (self.baseline.image or self.candidate.image):
            if self._bisects(gate):
                gate.notes.append("Nothing was bisected: the two images are the same.")
            return
        given = {"--baseline": self.baseline.image or old.ref}
        given["--candidate"] = self.candidate.image or new.ref
        # An image that only a stored report names is not pulled for this.
        sides = ((self.baseline, old), (self.candidate, new))
        here_only = [image.ref for side, image in sides if not side.image]
        try:
            with (
                interrupts.until(self.candidate.due, trials.LATE),
                images.opened(given, self.options, here_only) as pair,
            ):
                if [each.digest for each in pair] != [old.digest, new.digest]:
                    raise UsageError("they are no longer the ones that were tested")
                with compare.comparing(*pair) as comparison:
                    self._list_changes(gate, comparison)
                    if self._bisects(gate):
                        self._bisect(gate, report, comparison)
        except Exception as error:
            if interrupts.signalled():
                raise
            why = str(error) if isinstance(error, BootgateError) else repr(error)
            what = "compared or bisected" if self._bisects(gate) else "compared"
            gate.notes.append(f"The whole images could not be {what}: {why}")

    def _bisects(self, gate: Gate) -> bool:
        return self.bisect_flags is not None and gate.verdict == "fail"

    def _list_changes(self, gate: Gate, comparison: Comparison) -> None:
        difference = scrubbed(comparison.difference())
        atomic.write_json(self.candidate.folder.with_name(DIFF), difference)
        causes.trace(gate.behaviour, difference)
        if any(each.is_failure and each.old == "passed" for each in gate.regressions):
            paths = [each.path for each in difference.files]
            gate.findings = clues.by_elimination(gate.findings, paths)
        items = outline.items(difference, gate.findings)
        # Only the best lead is marked; to mark every loose match would point nowhere.
        best = max((each.blame for each in items), default=0)
        listed = [
            Change(
                what=each.what,
                summary=each.summary,
                lines=each.lines,
                suspect=0 < each.blame == best,
            )
            for each in items[:_MOST_CHANGES]
        ]
        # The runs know the programs' versions, and what a set-up script did to a stored side.
        known = {each.path for each in (*difference.files, *difference.noise)}
        seen = [each for each in gate.changes if each.what not in known]
        leads = sum(each.blame > 0 for each in items)
        gate.changes = [*listed[:leads], *seen, *listed[leads:]]
        gate.notes += difference.notes
        if len(items) > _MOST_CHANGES:
            gate.notes.append(f"{len(items) - _MOST_CHANGES} more changes are in {DIFF}.")

    def _bisect(self, gate: Gate, report: Report, comparison: Comparison) -> None:
        blocking = {each.name for each in gate.regressions if each.kind in ("test", "flaky")}
        # The search takes the baseline to pass.
        blocking -= {
            each.name for each in (*gate.regressions, *gate.waived) if each.old == "failed"
        }
        spared = {test.id for test in report.tests} - blocking if WHOLE_RUN not in blocking else ()
        names = {each.name for each in gate.regressions if each.kind == "behaviour"}
        worse = symptom.behaviours([each for each in gate.behaviour if each.name in names])
        if not (known := next(itertools.chain(symptom.failures(report, spared), worse), None)):
            gate.notes.append("Nothing was bisected: no new failure or changed behaviour blocks.")
            return
        out = self.candidate.folder.with_name(BISECT)
        good, bad = comparison.old.image.name, comparison.new.image.name
        request = trials.Request(
            good, bad, self.options, out, child.run, self.bisect_flags or (), due=self.candidate.due
        )
        with folder.claimed(out, bisect_output.NAMES):
            gate.bisect = session.bisect(request, comparison, known)
            interrupts.clear_deadline()
            bisect_output.write(gate.bisect, out)
        if culprits := {each.path for each in gate.bisect.culprits}:
            for change in gate.changes:
                change.suspect = change.what in culprits
            gate.changes.sort(key=lambda change: not change.suspect)
