"""bootgate matrix"""

import json
from pathlib import Path
from typing import TYPE_CHECKING

import click

from bootgate.cli import config
from bootgate.cli.options import tests_option
from bootgate.cli.results import Judging, NamedPath, out_option
from bootgate.core.errors import UsageError
from bootgate.report import folder
from bootgate.runner.settings import SUITES, RunSettings

if TYPE_CHECKING:
    from bootgate.gate.waivers import Waiver
    from bootgate.matrix.cells import Cell

_cells = click.argument("patterns", nargs=-1, metavar="[CELL]...")
_file = click.option(
    "--matrix",
    "file",
    type=NamedPath(),
    metavar="FILE",
    help="Your own profiles, images and versions, in place of bootgate's.",
)
_MOST_JOBS = 256
_WRITES = ("matrix.json", "summary.md")
_out = out_option("results/matrix", "Holds cells/, history/, matrix.json and summary.md.")
_waivers = click.option(
    "--waivers",
    "waiver_file",
    type=NamedPath(),
    metavar="FILE",
    help="Known problems that do not turn a cell red.",
)
_revision = click.option(
    "--revision",
    envvar="GITHUB_SHA",
    default="",
    help="The commit under test, kept with green runs.",
)


@click.group("matrix")
def command() -> None:
    """Run every profile on every pinned Kubernetes release, or the cells of your own file.

    CELL is a name from `matrix list`, and may hold `*`. The default is all of them.
    """


@command.command("list")
@_cells
@_file
@click.option("--json", "as_json", is_flag=True, help="One line, for a workflow's matrix.")
@click.option(
    "--shards",
    type=click.IntRange(1, _MOST_JOBS),
    default=1,
    metavar="N",
    help="With --json, make N jobs of each cell that runs a suite.",
)
def list_cells(patterns: tuple[str, ...], file: Path | None, as_json: bool, shards: int) -> None:
    """Name the cells."""
    from bootgate.matrix import cells

    chosen = cells.select(patterns, file)
    if not as_json:
        if shards > 1:
            raise UsageError("--shards is for --json")
        click.echo("\n".join(cell.name for cell in chosen))
        return
    jobs = [
        {
            "name": cell.name,
            "runner": cell.runner,
            "blocking": cell.blocking,
            "cache": f"{cell.machine}-{cell.column}",
            "shard": f"{index}/{count}" if count > 1 else "",
            "job": f"{cell.name}-shard-{index}" if count > 1 else cell.name,
        }
        for cell in chosen
        for count in [1 if cell.rollout_from else shards]
        for index in range(1, count + 1)
    ]
    if len(jobs) > _MOST_JOBS:
        raise UsageError(f"that makes {len(jobs)} jobs, and GitHub's matrix takes {_MOST_JOBS}")
    click.echo(json.dumps(jobs))


@command.command("run", cls=Judging, writes=_WRITES)
@_cells
@_file
@click.option(
    "--suite",
    type=click.Choice(SUITES, case_sensitive=False),
    default="full",
    show_default=True,
)
@tests_option
@click.option("--deadline", metavar="70m", help="For each cell's run, as in `bootgate run`.")
@click.option("--shard", metavar="I/N", help="Run that part of each cell, for `matrix merge`.")
@_out
@_waivers
@config.option
@_revision
def run(
    patterns: tuple[str, ...],
    file: Path | None,
    suite: str,
    tests: tuple[Path, ...],
    deadline: str | None,
    shard: str | None,
    out: Path,
    waiver_file: Path | None,
    revision: str,
) -> None:
    """Run cells one after another, then merge them."""
    from bootgate.gate import waivers
    from bootgate.matrix import cells, launch

    settings = RunSettings(deadline=deadline, shard=shard, tests=tests)
    settings.check()
    part = settings.shard_numbers()
    flags = ["--suite", suite, *settings.test_flags(), *(["--shard", shard] if shard else [])]
    limit = ["--deadline", deadline] if deadline else []
    allowed, chosen = waivers.load(waiver_file), cells.select(patterns, file)
    if part and (whole := next((cell for cell in chosen if cell.rollout_from), None)):
        raise UsageError(f"--shard: {whole.name} is a rollout, which has no parts")
    own = f"shard-{part[0]}" if part else ""
    # An interrupted run must leave missing cells, not last time's green ones.
    reports = [
        str(Path("cells", cell.name, inner, name))
        for cell in chosen
        for inner in ("", own or "shard-[0-9]*")
        for name in folder.RUN_FILES
    ]
    with folder.claimed(out, [*_WRITES, *reports]):
        places = [out / "cells" / cell.name / own for cell in chosen]
        for cell, place in zip(chosen, places, strict=True):
            launch.run(cell, flags, place, limit)
        if part:
            _judge_shards(places, allowed)
        _merge(chosen, suite, out, allowed, revision)


def _judge_shards(places: list[Path], allowed: "tuple[Waiver, ...]") -> None:
    from bootgate.gate import compare, waivers
    from bootgate.report import files
    from bootgate.report.model import EXIT_CODES

    sides = (compare.Side(files.read(place)) for place in places)
    verdicts = {compare.decide(side, None, allowed, waivers.today()).verdict for side in sides}
    raise SystemExit(EXIT_CODES["fail" if "fail" in verdicts else min(verdicts)])


@command.command("merge", cls=Judging, writes=_WRITES)
@_cells
@_file
@click.option(
    "--suite", type=click.Choice(SUITES, case_sensitive=False), help="Accept no other suite."
)
@_out
@_waivers
@config.option
@_revision
def merge(
    patterns: tuple[str, ...],
    file: Path | None,
    suite: str | None,
    out: Path,
    waiver_file: Path | None,
    revision: str,
) -> None:
    """Merge the cells' reports into one verdict and one summary."""
    from bootgate.gate import waivers
    from bootgate.matrix import cells

    allowed, chosen = waivers.load(waiver_file), cells.select(patterns, file)
    with folder.claimed(out, _WRITES):
        _merge(chosen, suite, out, allowed, revision)


@command.command("trend")
@click.option(
    "--last", type=click.IntRange(1), default=30, show_default=True, metavar="N", help="Nights."
)
@out_option("results/matrix", "Holds history/, and gets trend.html.")
def trend(last: int, out: Path) -> None:
    """Show which cell broke when, which tests are flaky, and which timings drift."""
    from bootgate.matrix import nights, trend_page
    from bootgate.matrix.trend import Trend

    found, unread = nights.last(out / "history", last)
    with folder.claimed(out, [trend_page.NAME]):
        trend_page.write(Trend(found), unread, out)


def _merge(
    chosen: "list[Cell]", suite: str | None, out: Path, allowed: "tuple[Waiver, ...]", revision: str
) -> None:
    from bootgate.core import atomic
    from bootgate.gate import waivers
    from bootgate.matrix import summary
    from bootgate.matrix.merge import merge as merge_reports
    from bootgate.report.model import EXIT_CODES

    matrix = merge_reports(
        chosen, out / "cells", out / "history", allowed, revision, waivers.today(), suite
    )
    atomic.write_json(out / "matrix.json", matrix)
    atomic.write_text(out / "summary.md", summary.render(matrix))
    summary.show(matrix)
    click.echo(f"  summary: {out / 'summary.md'}")
    raise SystemExit(EXIT_CODES[matrix.verdict])
