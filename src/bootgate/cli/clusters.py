"""bootgate up, exec, kubeconfig, down and clean"""

import signal
import subprocess
import sys
import time

import click

from bootgate.cli.options import cluster_options, timeout_scale_option, working
from bootgate.config.profile.options import ClusterOptions
from bootgate.kube.stages import STAGES, Stage
from bootgate.runner.settings import RunSettings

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
@timeout_scale_option
def up(name: str, options: ClusterOptions, stage: Stage, timeout_scale: float) -> None:
    """Make a cluster that stays until `bootgate down`. One that fails to come up stays too."""
    RunSettings(options, timeout_scale=timeout_scale).check()
    from bootgate.cluster import bootstrap, lifecycle
    from bootgate.core import converge, events, interrupts
    from bootgate.core.errors import ClusterError
    from bootgate.inspection.live.session import LiveDiagnosis
    from bootgate.report import terminal

    with working(), converge.patience(scale=timeout_scale), lifecycle.new(options, name) as cluster:
        bootstrap.gather(cluster)
        live_diagnosis = LiveDiagnosis(lambda: cluster, None)
        try:
            with live_diagnosis.watcher.watching():
                bootstrap.advance(cluster, stage, live_diagnosis.check_nodes)
            if stage == "networked":
                cluster.addons.install()
                for addon in cluster.addons:
                    addon.await_readiness()
        except ClusterError as error:
            if interrupts.received() or not cluster.record.started:
                raise
            cluster.record.kept = True
            live_diagnosis.hold(str(error), time.time(), error=error)
            live_diagnosis.finish_checks()
            terminal.causes(live_diagnosis.findings)
            raise ClusterError(
                f"{error}\n{name} stays, until `bootgate down --name {name}`"
            ) from None
        cluster.record.kept = True
        live_diagnosis.finish_checks()
        for finding in live_diagnosis.findings:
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
        # As on the image itself, without the programs that bootgate may have brought.
        words = ["sh", "-c", 'PATH=$IMAGE_PATH; exec "$@"', "sh", *words]
        argv = machine.argv(words, terminal=sys.stdin.isatty() and sys.stdout.isatty())
        # Ctrl-C is for the command. A handler, unlike SIG_IGN, is not inherited.
        signal.signal(signal.SIGINT, lambda *_: None)
        code = subprocess.call(argv, env=machine.env)
    raise SystemExit(128 - code if code < 0 else code)


@click.command()
@_name
def kubeconfig(name: str) -> None:
    """Print a kubeconfig that works from this host for as long as the cluster stays."""
    from bootgate.cluster import api_proxy, lifecycle

    with lifecycle.existing(name, hold=False) as cluster:
        click.echo(api_proxy.kubeconfig(cluster), nl=False)


@click.command()
@_name
def down(name: str) -> None:
    """Remove a cluster from `up` or `run --keep`."""
    from bootgate.cluster import lifecycle
    from bootgate.core import interrupts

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
