"""bootgate gate"""

import time
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from bootgate.cli.options import cluster_options, hide_options, suite_options, working
from bootgate.cli.results import Judging, NamedPath, out_option
from bootgate.config.profile.options import ClusterOptions
from bootgate.core.errors import HostError, UsageError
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
@suite_options
@click.option("--fresh-baseline", is_flag=True, help="Run the baseline even if it was seen before.")
@click.option(
    "--rollout", is_flag=True, help="Also replace the baseline's nodes with the candidate's."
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
    fresh_baseline: bool,
    rollout: bool,
    bisect: bool,
    **given: Any,
) -> None:
    """Decide whether a candidate image may ship.

    Each side is an image or a stored report.json. The cluster options apply to both sides.
    """
    from bootgate.changes import images
    from bootgate.core import interrupts
    from bootgate.gate import behaviour, explain, output, preparation, runs, sides, waivers
    from bootgate.gate.model import Gate
    from bootgate.report import folder
    from bootgate.report.model import EXIT_CODES
    from bootgate.rollout import plan as plans

    started, context = time.monotonic(), click.get_current_context()
    if options.image is not None:
        raise UsageError("the gate takes its images from --candidate and --baseline, not --image")
    allowed = waivers.load(waiver_file)
    settings = RunSettings(options, suite=suite or "full", gate_waivers=waiver_file, **given)
    out = settings.out
    request = sides.Request(
        settings,
        suite,
        names_profile=context.get_parameter_source("profile") != ParameterSource.DEFAULT,
    )
    new, old = request.sources(candidate, baseline)
    if bisect:
        if not old or old.stored or new.stored:
            raise UsageError("--bisect needs an image as --candidate and another as --baseline")
        images.check({"--baseline": old.image, "--candidate": new.image}, options)
    if rollout and not old:
        raise UsageError("--rollout needs a --baseline to start from")
    if rollout:
        plans.check_profile(options)
    inputs = [path for path in (new.file, old and old.file, waiver_file) if path]
    context.with_resource(folder.claimed(out, _WRITES, inputs))
    folder.withdraw(out / explain.BISECT, ["bisect.json"], inputs)
    new, old = new.clear_of(inputs), old and old.clear_of(inputs)
    folder.withdraw(out / preparation.ROLLOUT, folder.RUN_FILES, inputs)
    prepared = preparation.Preparation(settings, working)
    try:
        new, old, course = prepared.sides(new, old, fresh=fresh_baseline, rollout=rollout)
        gate, report = runs.decide(new, old, allowed, course)
        gate.baseline = gate.baseline or prepared.baseline_image
    except HostError as error:
        gate, report = Gate(verdict="error", reason=str(error)), None
    gate.folders = {side.role: side.folder.name for side in (new, old) if side}
    if (out / preparation.ROLLOUT / "report.json").exists() and rollout:
        gate.folders[preparation.ROLLOUT] = preparation.ROLLOUT
    gate.notes += [*prepared.notes, *sides.notes(new, old)]
    if old and report:
        scale = f"--timeout-scale={settings.timeout_scale:g}"
        flags = ["--suite", settings.suite, scale, *settings.test_flags()]
        with working():
            explain.Explainer(old, new, options, flags if bisect else None).explain(gate, report)
    gate.findings += behaviour.findings(gate)
    gate.seconds = round(time.monotonic() - started, 1)
    output.write(gate, report, out)
    output.show(gate)
    click.echo(f"  report: {out / 'report.html'}")
    if gate.bisect and interrupts.received() not in (None, interrupts.DEADLINE):
        raise click.Abort
    raise SystemExit(EXIT_CODES[gate.verdict])


hide_options(command, "image")
