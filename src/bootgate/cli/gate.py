"""bootgate gate"""

from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from bootgate.cli import config
from bootgate.cli.options import (
    cluster_options,
    hide_options,
    suite_option,
    suite_options,
    timeout_scale_option,
    working,
)
from bootgate.cli.results import Judging, NamedPath, file_option, out_option, waivers_option
from bootgate.config import project
from bootgate.config.profile.options import ClusterOptions
from bootgate.core.errors import UsageError
from bootgate.report.folder import GATE_FILES
from bootgate.runner.settings import RunSettings


@click.command("gate", cls=Judging, writes=GATE_FILES)
@click.option("--candidate", required=True, metavar="IMAGE|REPORT", help="What wants to ship.")
@click.option(
    "--baseline",
    metavar="IMAGE|REPORT",
    help="What ships today. Without it, the candidate must simply pass.",
)
@cluster_options
@suite_option(None, "[default: full]")
@waivers_option("Accepted changes, and known problems that may ship.")
@suite_options
@click.option("--fresh-baseline", is_flag=True, help="Run the baseline even if it was seen before.")
@click.option(
    "--rollout", is_flag=True, help="Also replace the baseline's nodes with the candidate's."
)
@timeout_scale_option
@click.option("--deadline", metavar="20m", help="Finish within this time, all runs together.")
@click.option(
    "--bisect", is_flag=True, help="If the candidate is blocked, find the change that did it."
)
@out_option("results", "Where gate.json and the reports go.")
def command(
    candidate: str,
    baseline: str | None,
    options: ClusterOptions,
    suite: str | None,
    waiver_file: Path | None,
    fresh_baseline: bool,
    rollout: bool,
    bisect: bool,
    **given: Any,
) -> None:
    """Decide whether a candidate image may ship.

    Each side is an image or a stored report.json. The cluster options apply to both sides.
    """
    from bootgate.gate import session, sides
    from bootgate.report.model import EXIT_CODES

    if baseline and project.is_no_baseline(Path(baseline)):
        click.echo(f"{baseline} holds no baseline yet; `bootgate promote` writes it.", err=True)
        baseline = None
    source = click.get_current_context().get_parameter_source("profile")
    request = sides.Request(
        RunSettings(options, suite=suite or "full", gate_waivers=waiver_file, **given),
        suite,
        names_profile=source != ParameterSource.DEFAULT,
        fresh_baseline=fresh_baseline,
        rollout=rollout,
        bisect=bisect,
    )
    raise SystemExit(EXIT_CODES[session.run(request, candidate, baseline, working).verdict])


hide_options(command, "image")


@click.command("accept")
@click.argument("results", type=NamedPath())
@click.argument("names", nargs=-1, metavar="[NAME]...")
@config.option
@click.option("--reason", required=True, metavar="TEXT", help="Why it may ship.")
@waivers_option("The file to add to.  [default: the gate's, or waivers.yaml]")
@click.option(
    "--expires",
    metavar="DATE",
    help="The last day.  [default: none for a change in behaviour, 30 days for the rest]",
)
def accept(
    results: Path,
    names: tuple[str, ...],
    reason: str,
    waiver_file: Path | None,
    expires: str | None,
) -> None:
    """Accept what a gate blocked, by adding it to the waivers file.

    RESULTS is the gate's --out. NAME is a decision, a change, a test or a unit, as the gate prints
    it. With no NAME, every change is accepted. A failed test is never waived with its cause.
    """
    from bootgate.gate import accepting

    accepting.accept(results, names, reason, waiver_file, expires)


@click.command("promote")
@click.argument("results", type=NamedPath())
@config.option
@file_option("--baseline", required=True, help="The file to write.")
@waivers_option("The file to drop used acceptances from.  [default: the gate's]")
def promote(results: Path, baseline: Path, waiver_file: Path | None) -> None:
    """Make a candidate that passed the new baseline.

    RESULTS is the --out of a gate, or of a run for a first or a renewed baseline.
    """
    from bootgate.gate import promoting

    if config.is_from_file("baseline") and not (baseline.suffix == ".json" or baseline.is_dir()):
        raise UsageError(f"the baseline, {baseline}, is an image; give a file as --baseline")
    promoting.promote(results, baseline, waiver_file)
