"""bootgate diagnose"""

import json
from pathlib import Path

import click

from bootgate.core.errors import ClusterError, UsageError
from bootgate.inspection import bundle as bundles


@click.command()
@click.argument("file", metavar="[BUNDLE]", required=False, type=click.Path(path_type=Path))
@click.option("--name", metavar="N", help="Examine this live cluster, with traffic from new pods.")
@click.option(
    "--save",
    metavar="FILE",
    type=click.Path(path_type=Path),
    help="Keep the evidence as a .tar.gz.",
)
@click.option("--json", "as_json", is_flag=True, help='Print {"findings": [...]}.')
def command(file: Path | None, name: str | None, save: Path | None, as_json: bool) -> None:
    """Name what is wrong with a live cluster, or with the one that a bundle came from.

    The exit code is 0 if no fault is found, and 1 if one is.
    """
    if (file is None) == (name is None):
        raise UsageError("give either a BUNDLE or --name")
    if save and (file or save.is_dir()):
        raise UsageError("--save goes with --name, and takes the name of a file")
    from bootgate import inspection

    bundle = bundles.load(file) if file else _collect(name or "")
    if save:
        bundles.save(bundle, save)
    findings = inspection.diagnose(bundle)
    if gaps := list(bundle.about.gaps):
        shown = ", ".join(gaps[:4]) + f" and {len(gaps) - 4} more" * (len(gaps) > 4)
        click.echo(f"bootgate: could not be collected: {shown!a}", err=True)
    if as_json:
        click.echo(json.dumps({"findings": [each.model_dump() for each in findings]}, indent=2))
    else:
        from bootgate.report import terminal

        terminal.causes(findings)
        terminal.say("" if findings else "No fault found.")
    raise SystemExit(ClusterError.exit_code if findings else 0)


def _collect(name: str) -> bundles.Bundle:
    from bootgate.cluster import lifecycle
    from bootgate.core import interrupts
    from bootgate.inspection.live.examine import examine

    with interrupts.handled(), lifecycle.existing(name, hold=False) as cluster:
        for node in cluster.nodes:
            node.machine.require_way()
        record = cluster.record
        # Another process is still bringing it up.
        settling = not record.kept and record.stage != record.goal
        return examine(cluster, settling=settling, probe=not settling)
