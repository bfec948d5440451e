"""bootgate up, exec, kubeconfig, down and clean"""

import signal
import subprocess
import sys
import time

import click

from bootgate.cli.options import cluster_options, working
from bootgate.plugin.settings import Settings
from bootgate.profile.options import ClusterOptions
from bootgate.stages import STAGES, Stage

_name = click.option("--name", required=True, metavar="N", help="The cluster's name.")


@click.command()
@_name
@cluster_options
@click.option(
    "--stage",
    type=click.Choice(STAGES, case_sensitive=False),
    default="networked",
    show_default=True,
)
@click.option("--timeout-scale", type=float, default=1, metavar="X", help="Stretch every deadline.")
def up(name: str, options: ClusterOptions, stage: Stage, timeout_scale: float) -> None:
    """Make a cluster that stays until `bootgate down`. One that fails to come up stays too."""
    Settings(options, timeout_scale=timeout_scale).check()
    from bootgate import converge, events, interrupts
    from bootgate.cluster import bootstrap, lifecycle
    from bootgate.errors import ClusterError
    from bootgate.inquest.session import Inquest
    from bootgate.report import terminal

    with working(), converge.patience(scale=timeout_scale), lifecycle.new(options, name) as cluster:
        bootstrap.gather(cluster)
        inquest = Inquest(lambda: cluster, None)
        try:
            with inquest.watcher.watching():
                bootstrap.advance(cluster, stage, inquest.check_nodes)
        except ClusterError as error:
            if interrupts.received() or not cluster.record.started:
                raise
            cluster.record.kept = True
            inquest.hold(str(error), time.time())
            inquest.finish_checks()
            terminal.causes(inquest.findings)
            raise ClusterError(
                f"{error}\n{name} stays, until `bootgate down --name {name}`"
            ) from None
        cluster.record.kept = True
        inquest.finish_checks()
        for finding in inquest.findings:
            events.record("warning", f"a run on it will fail a node check: {finding}")
    click.echo(f"{name} is at the stage {stage}: {', '.join(map(str, cluster.nodes))}")


@click.command("exec", context_settings={"allow_interspersed_args": False})
@_name
@click.argument("node")
@click.argument("command", nargs=-1, metavar="[-- COMMAND...]")
def execute(name: str, node: str, command: tuple[str, ...]) -> None:
    """Run COMMAND as root on NODE, a role or a name. Without one, open a shell."""
    from bootgate.cluster import lifecycle

    words = list(command[1:] if command[:1] == ("--",) else command) or ["bash", "-l"]
    with lifecycle.existing(name, hold=False) as cluster:
        machine = cluster.node(node).machine
        machine.require_up()
        argv = machine.argv(words, terminal=sys.stdin.isatty() and sys.stdout.isatty())
        # Ctrl-C is for the command. A handler, unlike SIG_IGN, is not inherited.
        signal.signal(signal.SIGINT, lambda *_: None)
        code = subprocess.call(argv, env=machine.env)
    raise SystemExit(128 - code if code < 0 else code)


@click.command()
@_name
def kubeconfig(name: str) -> None:
    """Print a kubeconfig that works from this host for as long as the cluster stays."""
    from bootgate.cluster import door, lifecycle

    with lifecycle.existing(name, hold=False) as cluster:
        click.echo(door.kubeconfig(cluster), nl=False)


@click.command()
@_name
def down(name: str) -> None:
    """Remove a cluster from `up` or `run --keep`."""
    from bootgate import interrupts
    from bootgate.cluster import lifecycle

    with working(), interrupts.shielded():
        lifecycle.down(name)


@click.command()
def clean() -> None:
    """Remove what killed runs left behind. Live runs and named clusters are spared."""
    from bootgate.cluster import lifecycle, record

    with working():
        removed = lifecycle.clean()
    click.echo(f"removed: {', '.join(removed) or 'nothing'}")
    if spared := record.names():
        click.echo(f"spared: {', '.join(spared)}")
