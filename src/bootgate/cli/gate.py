"""bootgate gate"""

import dataclasses
import time
from contextlib import suppress
from pathlib import Path

import click

from bootgate.cli.options import cluster_options, working
from bootgate.config.profile.options import ClusterOptions
from bootgate.core.errors import ClusterError, HostError, UsageError
from bootgate.runner.settings import SUITES


@click.command("gate")
@click.option("--candidate", required=True, metavar="IMAGE|REPORT", help="What wants to ship.")
@click.option(
    "--baseline",
    metavar="IMAGE|REPORT",
    help="What ships today. Without it, the candidate must simply pass.",
)
@cluster_options
@click.option(
    "--suite",
    type=click.Choice(SUITES, case_sensitive=False),
    help="[default: full]",
)
@click.option(
    "--waivers",
    "waiver_file",
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="Known problems that may ship.",
)
@click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    default="results",
    show_default=True,
    help="Where gate.json and the reports go.",
)
def command(
    candidate: str,
    baseline: str | None,
    options: ClusterOptions,
    suite: str | None,
    waiver_file: Path | None,
    out: Path,
) -> None:
    """Decide whether a candidate image may ship.

    Each side is an image or a stored report.json. The cluster options apply to both sides.
    """
    from bootgate.core import atomic
    from bootgate.gate import output, runs, waivers
    from bootgate.gate.model import Gate
    from bootgate.report import folder
    from bootgate.report.model import EXIT_CODES

    started = time.monotonic()
    click.get_current_context().with_resource(folder.claimed(out))
    # An earlier verdict must not pass for this one, however this one ends.
    atomic.remove(out, *output.NAMES)
    if options.image is not None:
        raise UsageError("the gate takes its images from --candidate and --baseline, not --image")
    allowed = waivers.load(waiver_file)
    new = runs.Source.parse("candidate", candidate, options, suite or "full", out)
    old = (
        None
        if baseline is None
        else runs.Source.parse("baseline", baseline, options, suite or "full", out)
    )
    if suite and new.stored and new.stored.setting.suite not in ("", suite):
        raise UsageError(f"{candidate} ran the {new.stored.setting.suite} suite, not {suite}")
    # The user's own tests can reach the gate only as a stored report.
    if new.stored and (ran := new.stored.setting).selection and (suite or not ran.own_tests):
        raise UsageError(f"{candidate} ran only {ran.selection}, not the whole {ran.suite} suite")
    try:
        if old and not (old.stored or new.stored):
            _fetch(dataclasses.replace(options, image=candidate))
        gate, report = runs.decide(new, old, allowed)
    except HostError as error:
        gate, report = Gate(verdict="error", reason=str(error)), None
    gate.seconds = round(time.monotonic() - started, 1)
    output.write(gate, report, out)
    output.show(gate)
    click.echo(f"  report: {out / 'report.html'}")
    raise SystemExit(EXIT_CODES[gate.verdict])


def _fetch(options: ClusterOptions) -> None:
    """A misspelt candidate is refused now, and not after the baseline's whole run."""
    from bootgate.cluster import lifecycle

    # A disk that does not boot is for its run to report.
    with working(), suppress(ClusterError), lifecycle.new(options):
        pass
