"""bootgate rollout"""

from typing import Any

import click

from bootgate.cli.options import cluster_options, hide_options, timeout_scale_option
from bootgate.cli.results import Judging, out_option
from bootgate.config.profile.options import ClusterOptions
from bootgate.report import folder
from bootgate.runner.settings import RunSettings


@click.command("rollout", cls=Judging, writes=folder.REPORTS)
@click.option("--from", "old", required=True, metavar="IMAGE", help="What the cluster runs today.")
@click.option("--to", "new", required=True, metavar="IMAGE", help="What is rolled out.")
@click.option(
    "--strategy",
    type=click.Choice(["replace", "in-place"], case_sensitive=False),
    default="replace",
    show_default=True,
)
@click.option("--no-drain", is_flag=True, help="Upgrade each node in place with its pods on it.")
@cluster_options
@out_option("results", "Where the reports go.")
@click.option("--pause-on-failure", is_flag=True, help="Wait for Enter before anything is undone.")
@timeout_scale_option
@click.option("--deadline", metavar="20m", help="Finish within this time, clean-up included.")
def command(
    old: str, new: str, strategy: Any, no_drain: bool, options: ClusterOptions, **given: Any
) -> None:
    """Boot the old image, and move the cluster to the new one under traffic.

    A Kubernetes version, such as 1.33, stands for its pinned image. The nodes are made by kubeadm,
    whichever provider the profile names.
    """
    from bootgate.rollout.plan import Plan

    plan, settings = Plan(options, old, new, strategy, not no_drain), RunSettings(**given)
    plan.check()
    settings.check_times()

    from bootgate.cli.run import drive, pytest_settings
    from bootgate.rollout.run import SCENARIO, RolloutRun

    run = RolloutRun(plan, settings)
    raise SystemExit(drive(run, [*pytest_settings(SCENARIO.parent), str(SCENARIO)], [run]))


hide_options(command, "image", "kubernetes")
