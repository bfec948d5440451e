"""bootgate matrix"""

import json
from pathlib import Path
from typing import Any

import click

from bootgate.cli import config
from bootgate.cli.options import suite_option, tests_option
from bootgate.cli.results import Judging, file_option, out_option, waivers_option
from bootgate.core.errors import UsageError
from bootgate.report import folder
from bootgate.runner.settings import RunSettings

_cells = click.argument("patterns", nargs=-1, metavar="[CELL]...")
_file = file_option(
    "--matrix", "file", help="Your own profiles, images and versions, in place of bootgate's."
)
_MOST_JOBS = 256
_out = out_option("results/matrix", "Holds cells/, history/, matrix.json and summary.md.")
_waivers = waivers_option("Known problems that do not turn a cell red.")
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


@command.command("run", cls=Judging, writes=folder.MATRIX_FILES)
@_cells
@_file
@suite_option("full")
@tests_option()
@click.option("--deadline", metavar="70m", help="For each cell's run, as in `bootgate run`.")
@click.option("--shard", metavar="I/N", help="Run that part of each cell, for `matrix merge`.")
@_out
@_waivers
@config.option
@_revision
def run(
    suite: str, tests: tuple[Path, ...], deadline: str | None, shard: str | None, **given: Any
) -> None:
    """Run cells one after another, then merge them."""
    from bootgate.matrix.session import Session
    from bootgate.report.model import EXIT_CODES

    settings = RunSettings(suite=suite, deadline=deadline, shard=shard, tests=tests)
    raise SystemExit(EXIT_CODES[Session(**given).run(settings)])


@command.command("merge", cls=Judging, writes=folder.MATRIX_FILES)
@_cells
@_file
@suite_option(None, "Accept no other suite.")
@tests_option(help="Accept no cell that did not run these tests. Repeatable.")
@_out
@_waivers
@config.option
@_revision
def merge(suite: str | None, tests: tuple[Path, ...], **given: Any) -> None:
    """Merge the cells' reports into one verdict and one summary."""
    from bootgate.matrix.session import Session
    from bootgate.report.model import EXIT_CODES

    raise SystemExit(EXIT_CODES[Session(**given).merge(suite, tests)])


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
