"""One bisect, from two images to an answer."""

import functools
import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import nullcontext
from pathlib import Path

from bootgate.artifacts.images import Request as Supply
from bootgate.artifacts.images import derived
from bootgate.artifacts.images.builder import scratch_folder, short_hash
from bootgate.artifacts.tools import host_arch
from bootgate.changes import lines, relevance
from bootgate.changes.bisect import symptom as symptoms
from bootgate.changes.bisect.hybrids import FIXED, WHOLE, Atom, Hybrids
from bootgate.changes.bisect.judge import Outcome
from bootgate.changes.bisect.model import Bisection, Culprit, Status
from bootgate.changes.bisect.search import Answer, Part, Search, atoms
from bootgate.changes.bisect.symptom import Symptom
from bootgate.changes.bisect.trials import LATE, Request, Trials
from bootgate.changes.compare import Comparison
from bootgate.changes.model import FileChange
from bootgate.core import interrupts
from bootgate.core.errors import HostError, UsageError
from bootgate.inspection import compare
from bootgate.report import terminal
from bootgate.report.model import Image, Report

# After so many hybrids without the failure, it is doubted that the test shows it when run alone.
_MOST_PASSES = 4
_MOST_SUSPECTS = 20


class _NothingToFind(Exception):
    pass


class _NothingToLookFor(Exception):
    pass


class _NeedsTheOtherTests(Exception):
    pass


def bisect(request: Request, comparison: Comparison, known: Symptom | None = None) -> Bisection:
    """`known` is a symptom that the bad image is known to have, and the good one not."""
    for tree in (comparison.old, comparison.new):
        if tree.image.why_not_editable:
            raise UsageError(f"{tree.image.name} cannot be bisected: {tree.image.why_not_editable}")
    started = time.monotonic()
    with scratch_folder() as scratch:
        session = _Session(request, comparison, known, scratch)
        try:
            result = session.answer()
        except _NothingToFind as why:
            result = session.result("nothing", str(why))
        except _NothingToLookFor as why:
            result = session.result("unclear", str(why))
        except (interrupts.Interrupted, HostError) as error:
            said = str(error) if isinstance(error, HostError) else LATE
            said = "it was interrupted" if interrupts.signalled() else said
            reason = f"The search is not finished: {said}. The same command resumes it."
            result = session.result("unfinished", reason)
    if result.status != "unfinished":
        session.trials.finish()
    return result.model_copy(update={"seconds": round(time.monotonic() - started, 1)})


class _Session:
    def __init__(
        self, request: Request, comparison: Comparison, known: Symptom | None, scratch: Path
    ) -> None:
        self._request, self._comparison, self._scratch = request, comparison, scratch
        old, new, options = comparison.old.image, comparison.new.image, request.options
        self._good, self._bad = (Image(ref=each.name, digest=each.digest) for each in (old, new))
        added = Supply(node_setup=options.node_setup, node_files=options.file_pairs())
        about = [old.digest, new.digest, options.argv(), derived.described(added, host_arch())]
        profile = options.resolve(of_any_image=True).model_dump_json()
        self.trials = Trials(request, short_hash([about, profile, request.selection(known)]))
        self.trials.progress.symptom = self.trials.progress.symptom or known
        self._search: Search[Atom] | None = None
        self._passes = 0

    def answer(self) -> Bisection:
        if not self._comparison.paths:
            raise _NothingToFind("The two images hold the same files.")
        symptom = self.trials.progress.symptom = self.trials.progress.symptom or self._symptom()
        self.trials.save()
        terminal.say(f"\nLooking for the change after which {symptom}.", style="bold")
        hybrids = Hybrids(self._comparison, symptom, self._scratch)
        try:
            answer = self._searched(hybrids, symptom, alone=True)
        except _NeedsTheOtherTests:
            bad = self._request.bad
            terminal.say(f"{bad} passes that test when it runs alone, so all are run.")
            answer = self._searched(hybrids, symptom, alone=False)
        culprits = [
            culprit
            for number, cause in enumerate(answer.causes, 1)
            for culprit in self._culprits(hybrids, cause, number)
        ]
        if answer.doubt:
            result = self.result("unclear", f"There is no clean answer. {answer.doubt}")
            return result.model_copy(update={"suspects": [each.path for each in culprits]})
        # If every change is needed, only the good image can show that it is ever otherwise.
        passed = any(each.outcome == "pass" for each in self.trials.progress.history)
        if not (passed or symptom.kind == "behaviour"):
            self._first_passed_by_good([symptom])
        result = self.result("found", _reason(symptom, culprits))
        return result.model_copy(update={"culprits": culprits})

    def result(self, status: Status, reason: str) -> Bisection:
        progress, search = self.trials.progress, self._search
        suspects = search.suspects if search and status == "unfinished" else []
        return Bisection(
            status=status,
            reason=reason,
            suspects=list(dict.fromkeys(part.name for part in suspects))[:_MOST_SUSPECTS],
            trials=len(progress.history),
            history=progress.history,
            symptom=progress.symptom,
            flaky=bool(search and search.judge.flaky),
            good=self._good,
            bad=self._bad,
        )

    def _symptom(self) -> Symptom:
        def verdict(report: Report) -> Outcome:
            return "other" if report.verdict == "error" else report.verdict

        everything = self._request.selection(None)
        if self._end("bad", everything, verdict) == "pass":
            return self._behaviour(verdict)
        bad = self.trials.report_of("bad")
        if not (failures := list(symptoms.failures(bad))):
            raise _NothingToLookFor(
                f"The bad image fails outside any test, which cannot be bisected: {bad.reason}"
            )
        return self._first_passed_by_good(failures[:3])

    def _first_passed_by_good(self, failures: list[Symptom]) -> Symptom:
        for found in failures:
            if self._end("good", self._request.selection(found), found.outcome) == "pass":
                return found
        raise _NothingToFind("The good image fails too. After --, name a test that it passes.")

    def _behaviour(self, verdict: Callable[[Report], Outcome]) -> Symptom:
        bad = self.trials.report_of("bad")
        # What tests tried on the bad image, they have to try on the good one.
        alike = self._request.selection(None if bad.tried else Symptom(kind="behaviour", name=""))
        if self._end("good", alike, verdict) != "pass":
            how = "does not" if bad.tried else "does not boot"
            raise _NothingToFind(f"The bad image passes these tests, and the good one {how}.")
        changes = compare.between(self.trials.report_of("good"), bad).differences
        worse = (each for each in changes if each.needs_acceptance)
        if not (found := next(symptoms.behaviours(worse), None)):
            raise _NothingToFind("The bad image passes these tests, and loses no behaviour.")
        return found

    def _end(self, name: str, arguments: list[str], judge: Callable[[Report], Outcome]) -> Outcome:
        image = getattr(self._request, name)
        changes = len(self._comparison.paths) * (name == "bad")
        title = f"the {name} image, {image}"
        return self.trials.outcome(
            name, lambda: nullcontext(image), arguments, judge, title=title, changes=changes
        )

    def _searched(self, hybrids: Hybrids, symptom: Symptom, *, alone: bool) -> Answer[Atom]:
        self._search = Search(
            hybrids.parts(), functools.partial(self._try, hybrids, symptom, alone)
        )
        return self._search.answer()

    def _try(
        self, hybrids: Hybrids, symptom: Symptom, alone: bool, chosen: frozenset[Atom]
    ) -> Outcome:
        search, arguments = self._search, self._request.selection(symptom if alone else None)
        assert search
        if chosen in (frozenset(), search.judge.every):
            return self._end("bad" if chosen else "good", arguments, symptom.outcome)
        count = sum(len(hybrids.covered[path]) for path in {atom.path for atom in chosen})
        some = " (one of them in part)" * any(atom.piece != WHOLE for atom in chosen)
        title = (
            f"the good image with {count} of {len(self._comparison.paths)} changed files{some}; "
            f"{len(search.suspects)} suspect(s), about {search.left} trial(s) left"
        )
        outcome = self.trials.outcome(
            short_hash(sorted(chosen)),
            lambda: hybrids.image(chosen),
            arguments,
            symptom.outcome,
            title=title,
            changes=count,
        )
        self._passes += 1 if outcome == "pass" else _MOST_PASSES + 1
        doubted = alone and self._passes == _MOST_PASSES and symptom.kind == "test"
        if doubted and self._ran_other_tests():
            checks = (self._end("bad", arguments, symptom.outcome) for _ in range(2))
            if "fail" not in checks:
                raise _NeedsTheOtherTests
        return outcome

    def _ran_other_tests(self) -> bool:
        if any(each.image == "bad" for each in self.trials.progress.history[:1]):
            first = self.trials.report_of("bad")
            return sum(test.outcome != "skipped" for test in first.tests) > 1
        return True

    def _culprits(self, hybrids: Hybrids, cause: list[Part[Atom]], number: int) -> list[Culprit]:
        pieces = defaultdict(set)
        for path, piece in atoms(cause):
            pieces[path].add(piece)
        found = []
        for path, needed in sorted(pieces.items()):
            covered = hybrids.covered[path]
            if path in (FIXED, relevance.IMAGE_STORE) and len(covered) != 1:
                name = self._comparison.new.image.fixed_part if path == FIXED else path
                details = [f"{len(covered)} file(s), which are only tried together"]
                listed = [lines.printable(each) for each in covered[:_MOST_SUSPECTS]]
                change = FileChange(path=name, change="changed", details=details, lines=listed)
            elif WHOLE in needed:
                change = self._comparison.describe(covered[0])
            else:
                without = hybrids.text(path, set(range(len(hybrids.steps(path)))) - needed)
                change = self._comparison.describe(covered[0], old_text=without)
            if version := self._comparison.packages.get(change.package or ""):
                change.details.append(f"{version.name} {version.summary}")
            found.append(Culprit(**change.model_dump(), cause=number))
        # A file with lines to show says more than the link that enables it.
        return sorted(found, key=lambda each: not each.lines)


def _reason(symptom: Symptom, culprits: list[Culprit]) -> str:
    these = "this change" if len(culprits) == 1 else "these changes together"
    if len({each.cause for each in culprits}) > 1:
        these = "any one of these causes"
    them = "it" if len(culprits) == 1 else "them"
    without = f"That is not so on the bad image without {them}."
    return f"On the good image with {these}, {symptom}. {without}"
