"""bootgate image build, and bootgate assets"""

from pathlib import Path
from typing import Literal

import click

from bootgate.cli.options import cluster_options, working
from bootgate.profile.options import ClusterOptions


@click.group()
def image() -> None:
    """Node images."""


@image.command()
@click.option("--kubernetes", required=True, metavar="VERSION")
@click.option(
    "--setup",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    metavar="SCRIPT",
    help="Run as root in the image.",
)
@click.option("--tag", required=True, metavar="TAG", help="The new image's name.")
@click.option("--engine", type=click.Choice(["auto", "host", "private"]), default="auto")
def build(
    kubernetes: str, setup: Path | None, tag: str, engine: Literal["auto", "host", "private"]
) -> None:
    """Build a node image from Debian's and conda-forge's packages."""
    from bootgate.engine import open_engine
    from bootgate.images import build_node_image

    ClusterOptions(kubernetes=kubernetes).resolve()
    with working(), open_engine(engine) as opened:
        built = build_node_image(opened, kubernetes, setup, tag)
    click.echo(f"{tag}: Kubernetes {built.kubernetes}, {built.digest}")


@click.command()
@cluster_options
@click.option("--out", required=True, type=click.Path(file_okay=False, path_type=Path))
def assets(options: ClusterOptions, out: Path) -> None:
    """Gather all that a profile needs, so that `run --assets DIR` works with no network."""
    options.resolve()
    from bootgate.cluster import bootstrap, lifecycle

    with working(), lifecycle.new(options, for_elsewhere=True) as cluster:
        bootstrap.fetch(cluster)
        supply = cluster.provider.site.supply
        supply.cni_plugins()
        supply.export(out)
    click.echo(f"run with: --assets {out}")
