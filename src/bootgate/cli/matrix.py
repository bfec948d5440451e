"""bootgate matrix"""

import json
from pathlib import Path
from typing import TYPE_CHECKING

import click

from bootgate.cli.results import Judging, NamedPath, out_option
from bootgate.report import folder
from bootgate.runner.settings import SUITES, RunSettings

if TYPE_CHECKING:
    from bootgate.gate.waivers import Waiver
    from bootgate.matrix.cells import Cell

_cells = click.argument("patterns", nargs=-1, metavar="[CELL]...")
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
    """Run every profile on every pinned Kubernetes release.

    CELL is a name from `matrix list`, and may hold `*`. The default is all of them.
    """


@command.command("list")
@_cells
@click.option("--json", "as_json", is_flag=True, help="One line, for a workflow's matrix.")
def list_cells(patterns: tuple[str, ...], as_json: bool) -> None:
    """Name the cells."""
    from bootgate.matrix import cells

    chosen = cells.select(patterns)
    if as_json:
        click.echo(
            json.dumps(
                [
                    {
                        "name": cell.name,
                        "runner": cell.runner,
                        "blocking": cell.blocking,
                        "cache": f"{cell.machine}-{cell.kubernetes}",
                    }
                    for cell in chosen
                ]
            )
        )
    else:
        click.echo("\n".join(cell.name for cell in chosen))


@command.command("run", cls=Judging, writes=_WRITES)
@_cells
@click.option(
    "--suite",
    type=click.Choice(SUITES, case_sensitive=False),
    default="full",
    show_default=True,
)
@click.option("--deadline", metavar="70m", help="For each cell's run, as in `bootgate run`.")
@_out
@_waivers
@_revision
def run(
    patterns: tuple[str, ...],
    suite: str,
    deadline: str | None,
    out: Path,
    waiver_file: Path | None,
    revision: str,
) -> None:
    """Run cells one after another, then merge them."""
    from bootgate.gate import waivers
    from bootgate.matrix import cells, launch

    RunSettings(deadline=deadline).check()
    flags = ["--suite", suite, *(["--deadline", deadline] if deadline else [])]
    allowed, chosen = waivers.load(waiver_file), cells.select(patterns)
    # An interrupted run must leave missing cells, not last time's green ones.
    reports = [f"cells/{cell.name}/{name}" for cell in chosen for name in folder.RUN_FILES]
    with folder.claimed(out, [*_WRITES, *reports]):
        for cell in chosen:
            launch.run(cell, flags, out / "cells" / cell.name)
        _merge(chosen, suite, out, allowed, revision)


@command.command("merge", cls=Judging, writes=_WRITES)
@_cells
@click.option(
    "--suite", type=click.Choice(SUITES, case_sensitive=False), help="Accept no other suite."
)
@_out
@_waivers
@_revision
def merge(
    patterns: tuple[str, ...], suite: str | None, out: Path, waiver_file: Path | None, revision: str
) -> None:
    """Merge the cells' reports into one verdict and one summary."""
    from bootgate.gate import waivers
    from bootgate.matrix import cells

    allowed, chosen = waivers.load(waiver_file), cells.select(patterns)
    with folder.claimed(out, _WRITES):
        _merge(chosen, suite, out, allowed, revision)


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
