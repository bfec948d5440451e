"""bootgate bisect"""

import time
from typing import Any

import click

from bootgate.cli.options import (
    cluster_options,
    hide_options,
    suite_option,
    timeout_scale_option,
    working,
)
from bootgate.cli.results import Judging, out_option
from bootgate.config.profile.options import ClusterOptions
from bootgate.core.errors import UsageError
from bootgate.runner.settings import RunSettings

_WRITES = ("bisect.json",)


@click.command("bisect", cls=Judging, writes=_WRITES)
@click.option("--good", required=True, metavar="IMAGE", help="An image without the failure.")
@click.option("--bad", required=True, metavar="IMAGE", help="An image with it.")
@cluster_options
@suite_option("full", "Where to look for the bad image's first failure.")
@timeout_scale_option
@click.option("--deadline", metavar="20m", help="Stop within this time; the same command resumes.")
@out_option("results", "Where bisect.json and each trial's reports go.")
@click.argument("pytest_args", nargs=-1, metavar="[-- PYTEST ARGS]")
def command(
    good: str, bad: str, options: ClusterOptions, pytest_args: tuple[str, ...], **given: Any
) -> None:
    """Find the smallest set of changes that gives the good image the bad one's failure.

    After --, name the test that fails, as for `run`. If every test passes, the behaviour that
    differs is looked for. The exit code is 0 if the changes were found, and 1 if there is no clean
    answer.
    """
    from bootgate.changes import compare, images
    from bootgate.changes.bisect import model, output, session, trials
    from bootgate.core import interrupts
    from bootgate.report import folder
    from bootgate.runner import child

    if options.image is not None:
        raise UsageError("bisect takes its images from --good and --bad, not --image")
    settings = RunSettings(options, **given)
    settings.check_times()
    named = {"--good": good, "--bad": bad}
    images.check(named, options)
    out, seconds = settings.out, settings.deadline_seconds()
    flags = ["--suite", settings.suite, "--timeout-scale", f"{settings.timeout_scale:g}"]
    due = seconds and time.monotonic() + seconds
    request = trials.Request(good, bad, options, out, child.run, flags, pytest_args, due)
    with folder.claimed(out, _WRITES), working():
        with (
            interrupts.until(due, "the deadline came before the images were read"),
            images.opened(named, options) as pair,
            compare.comparing(*pair) as comparison,
        ):
            result = session.bisect(request, comparison)
        output.write(result, out)
    output.show(result)
    click.echo(f"  report: {out / 'bisect.json'}")
    if interrupts.signalled():
        raise click.Abort
    raise SystemExit(model.EXIT_CODES[result.status])


hide_options(command, "image")
