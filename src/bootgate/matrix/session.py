"""A night of the matrix, from its options to its files."""

from collections.abc import Sequence
from pathlib import Path

from bootgate.core import atomic
from bootgate.core.errors import UsageError
from bootgate.gate import compare, waivers
from bootgate.matrix import cells, launch, merge, summary
from bootgate.report import files, folder, terminal
from bootgate.report.model import Verdict
from bootgate.runner import identity
from bootgate.runner.settings import RunSettings


class Session:
    def __init__(
        self,
        patterns: Sequence[str],
        file: Path | None,
        out: Path,
        waiver_file: Path | None,
        revision: str,
    ) -> None:
        self._allowed, self._cells = waivers.load(waiver_file), cells.select(patterns, file)
        self._file, self._out, self._revision = file, out, revision

    def run(self, settings: RunSettings) -> Verdict:
        settings.check()
        part = settings.shard_numbers()
        if part and (whole := next((cell for cell in self._cells if cell.rollout_from), None)):
            raise UsageError(f"--shard: {whole.name} is a rollout, which has no parts")
        own = f"shard-{part[0]}" if part else ""
        # An interrupted run must leave missing cells, not last time's green ones.
        reports = [
            str(Path("cells", cell.name, inner, name))
            for cell in self._cells
            for inner in ("", own or "shard-[0-9]*")
            for name in folder.RUN_FILES
        ]
        with folder.claimed(self._out, [*folder.MATRIX_FILES, *reports]):
            places = [self._out / "cells" / cell.name / own for cell in self._cells]
            for cell, place in zip(self._cells, places, strict=True):
                launch.run(cell, settings, place)
            if not part:
                return self._merged(settings.suite, settings.tests)
            sides, day = (compare.Side(files.read(place)) for place in places), waivers.today()
            verdicts = [compare.decide(each, None, self._allowed, day).verdict for each in sides]
            return merge.decide(self._cells, verdicts)

    def merge(self, suite: str | None, tests: Sequence[Path]) -> Verdict:
        RunSettings(tests=tuple(tests)).check_tests()
        with folder.claimed(self._out, folder.MATRIX_FILES):
            return self._merged(suite, tests, identity.tests(tests))

    def _merged(self, suite: str | None, tests: Sequence[Path], digest: str = "") -> Verdict:
        matrix = merge.merge(
            self._cells, self._out, self._allowed, self._revision, suite, self._file, tests, digest
        )
        atomic.write_json(self._out / "matrix.json", matrix)
        atomic.write_text(self._out / "summary.md", summary.render(matrix))
        summary.show(matrix)
        terminal.say(f"summary: {self._out / 'summary.md'}", indent=2)
        return matrix.verdict
