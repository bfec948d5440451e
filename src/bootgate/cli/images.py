"""bootgate image build, and bootgate assets"""

import shlex
from pathlib import Path

import click

from bootgate.cli.options import cluster_options, engine_option, working
from bootgate.cli.results import NamedPath
from bootgate.config.profile.options import ClusterOptions, Engine
from bootgate.core.errors import UsageError


@click.group()
def image() -> None:
    """Node images."""


@image.command()
@click.option("--kubernetes", metavar="VERSION", help="[default: that of `bootgate run`]")
@click.option("--containerd", metavar="VERSION", help="Compile this release of containerd 2.")
@click.option("--bare", is_flag=True, help="Leave out what kindest/node lacks.")
@click.option(
    "--setup",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    metavar="SCRIPT",
    help="Run as root in the image.",
)
@click.option(
    "--node-file",
    "node_files",
    multiple=True,
    metavar="SRC:DEST",
    help="Put a file in the image, before the set-up script runs. Repeatable.",
)
@click.option(
    "--format",
    "format_",
    type=click.Choice(["container", "qcow2"], case_sensitive=False),
    default="container",
    show_default=True,
)
@click.option("--tag", required=True, metavar="TAG|FILE", help="The image's name, or the disk's.")
@engine_option
def build(
    kubernetes: str | None,
    containerd: str | None,
    bare: bool,
    setup: Path | None,
    node_files: tuple[str, ...],
    format_: str,
    tag: str,
    engine: Engine,
) -> None:
    """Build a node image from Debian's and conda-forge's packages."""
    from bootgate.artifacts.images import build_node_image, disks
    from bootgate.artifacts.images.packaged_node import Recipe
    from bootgate.config.versions import pins
    from bootgate.machines.engine import open_engine

    ClusterOptions(kubernetes=kubernetes).resolve()
    files = ClusterOptions(node_files=node_files).file_pairs()
    kubernetes = kubernetes or str(pins()["default_kubernetes"])
    recipe = Recipe(containerd, bare)
    if format_ == "qcow2":
        if bare:
            raise UsageError("--bare is for containers: a disk needs its SSH server and sysctls")
        target = Path(tag).expanduser()
        if not target.parent.is_dir() or (target.exists() and not target.is_file()):
            raise UsageError(f"--tag: {tag!r} is not a file in a folder that exists")
        with working(), open_engine(engine) as opened:
            disks.build(opened, kubernetes, setup, target, containerd, files)
        click.echo(f"run with: --image {shlex.quote(str(target.absolute()))}")
        return
    if tag.lower().endswith(".qcow2"):
        raise UsageError(f"--tag: {tag} names a disk; add --format qcow2")
    with working(), open_engine(engine) as opened:
        built = build_node_image(opened, kubernetes, setup, tag, recipe, files)
    click.echo(f"{tag}: Kubernetes {built.kubernetes}, {built.digest}")


@click.command()
@cluster_options
@click.option("--out", required=True, type=NamedPath(file_okay=False))
def assets(options: ClusterOptions, out: Path) -> None:
    """Gather all that a profile needs, so that `run --assets DIR` works with no network."""
    options.resolve()
    from bootgate.cluster import bootstrap, lifecycle

    with working(), lifecycle.new(options, for_elsewhere=True) as cluster:
        bootstrap.fetch(cluster)
        resolver = cluster.provider.site.resolver
        resolver.cni_plugins()
        resolver.note_toolbox()
        resolver.export(out)
    click.echo(f"run with: --assets {out}")
