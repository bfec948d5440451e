"""bootgate matrix"""

import json
from pathlib import Path

import click

from bootgate.runner.settings import SUITES, RunSettings

_cells = click.argument("patterns", nargs=-1, metavar="[CELL]...")
_out = click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    default="results/matrix",
    show_default=True,
    help="Holds cells/, history/, matrix.json and summary.md.",
)
_waivers = click.option(
    "--waivers",
    "waiver_file",
    type=click.Path(path_type=Path),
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


@command.command("run")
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
    from bootgate.core import atomic
    from bootgate.gate import waivers
    from bootgate.matrix import cells, launch
    from bootgate.report import files

    RunSettings(deadline=deadline).check()
    flags = ["--suite", suite, *(["--deadline", deadline] if deadline else [])]
    waivers.load(waiver_file)
    chosen = cells.select(patterns)
    # An interrupted run must leave missing cells, not last time's green ones.
    atomic.remove(out, "matrix.json", "summary.md")
    for cell in chosen:
        atomic.remove(out / "cells" / cell.name, *files.NAMES)
    for cell in chosen:
        launch.run(cell, flags, out / "cells" / cell.name)
    click.get_current_context().invoke(
        merge, patterns=patterns, out=out, waiver_file=waiver_file, revision=revision
    )


@command.command("merge")
@_cells
@_out
@_waivers
@_revision
def merge(patterns: tuple[str, ...], out: Path, waiver_file: Path | None, revision: str) -> None:
    """Merge the cells' reports into one verdict and one summary."""
    from bootgate.core import atomic
    from bootgate.gate import waivers
    from bootgate.matrix import cells, summary
    from bootgate.matrix.merge import merge as merge_reports
    from bootgate.report.model import EXIT_CODES

    allowed, chosen = waivers.load(waiver_file), cells.select(patterns)
    matrix = merge_reports(
        chosen, out / "cells", out / "history", allowed, revision, waivers.today()
    )
    atomic.write_json(out / "matrix.json", matrix)
    atomic.write_text(out / "summary.md", summary.render(matrix))
    summary.show(matrix)
    click.echo(f"  summary: {out / 'summary.md'}")
    raise SystemExit(EXIT_CODES[matrix.verdict])
