"""bootgate gate"""

import dataclasses
import time
from contextlib import suppress
from pathlib import Path

import click
from click.core import ParameterSource

from bootgate.cli.options import cluster_options, working
from bootgate.cli.results import Judging, NamedPath, out_option
from bootgate.config.profile.options import ClusterOptions
from bootgate.core.errors import ClusterError, HostError, UsageError
from bootgate.runner.settings import SUITES, RunSettings

_WRITES = ("gate.json", "junit.xml", "summary.md", "report.html", "diff.json")


@click.command("gate", cls=Judging, writes=_WRITES)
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
    type=NamedPath(),
    metavar="FILE",
    help="Known problems that may ship.",
)
@click.option("--timeout-scale", type=float, default=1, metavar="X", help="Stretch every deadline.")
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
    timeout_scale: float,
    deadline: str | None,
    bisect: bool,
    out: Path,
) -> None:
    """Decide whether a candidate image may ship.

    Each side is an image or a stored report.json. The cluster options apply to both sides.
    """
    from bootgate.changes import images
    from bootgate.core import interrupts
    from bootgate.gate import explain, output, runs, sides, waivers
    from bootgate.gate.model import Gate
    from bootgate.report import folder
    from bootgate.report.model import EXIT_CODES

    started, context = time.monotonic(), click.get_current_context()
    if options.image is not None:
        raise UsageError("the gate takes its images from --candidate and --baseline, not --image")
    allowed = waivers.load(waiver_file)
    request = sides.Request(
        RunSettings(options, out=out, timeout_scale=timeout_scale, deadline=deadline),
        suite,
        names_profile=context.get_parameter_source("profile") != ParameterSource.DEFAULT,
    )
    new, old = request.sources(candidate, baseline)
    if bisect:
        if not old or old.stored or new.stored:
            raise UsageError("--bisect needs an image as --candidate and another as --baseline")
        images.check({"--baseline": old.image, "--candidate": new.image}, options)
    inputs = [path for path in (new.file, old and old.file, waiver_file) if path]
    context.with_resource(folder.claimed(out, _WRITES, inputs))
    folder.withdraw(out / explain.BISECT, ["bisect.json"], inputs)
    new, old = new.clear_of(inputs), old and old.clear_of(inputs)
    try:
        if old and not (old.stored or new.stored):
            _fetch(dataclasses.replace(options, image=candidate), new.due)
        gate, report = runs.decide(new, old, allowed)
    except HostError as error:
        gate, report = Gate(verdict="error", reason=str(error)), None
    gate.folders = {side.role: side.folder.name for side in (new, old) if side}
    gate.notes += sides.notes(new, old)
    if old and report:
        flags = ["--suite", suite or "full", "--timeout-scale", f"{timeout_scale:g}"]
        with working():
            explain.Explainer(old, new, options, flags if bisect else None).explain(gate, report)
    gate.seconds = round(time.monotonic() - started, 1)
    output.write(gate, report, out)
    output.show(gate)
    click.echo(f"  report: {out / 'report.html'}")
    if gate.bisect and interrupts.received() not in (None, interrupts.DEADLINE):
        raise click.Abort
    raise SystemExit(EXIT_CODES[gate.verdict])


for _option in command.params:
    if isinstance(_option, click.Option) and _option.name == "image":
        # Still taken, so that its refusal can say what to use.
        _option.hidden = True


def _fetch(options: ClusterOptions, due: float | None) -> None:
    """A misspelt candidate is refused now, and not after the baseline's whole run."""
    from bootgate.cluster import lifecycle
    from bootgate.core import interrupts

    try:
        # A disk that does not boot is for its run to report.
        with working(), suppress(ClusterError):
            if due is not None:
                interrupts.set_deadline(due - time.monotonic())
            with lifecycle.new(options):
                pass
    except interrupts.Interrupted:
        if interrupts.received() != interrupts.DEADLINE:
            raise
        raise HostError("the gate's deadline came before the candidate was fetched") from None
