"""bootgate pins"""

import difflib

import click

from bootgate.core import paths


@click.command("pins")
@click.option("--mirror", metavar="HOST[/PREFIX]", help="Ask this in place of each registry.")
def command(mirror: str | None) -> None:
    """Print a patch that pins the newest kind, kindest/node and pod images.

    It changes nothing, and prints nothing if all are up to date. `git apply` takes the patch.
    """
    from bootgate.artifacts import newer_pins
    from bootgate.artifacts.registry import RegistryConfig

    access, old = RegistryConfig(mirror), (paths.CLUSTERS / "versions.yaml").read_text()
    new = newer_pins.with_pod_images(newer_pins.with_node_images(old, access), access)
    lines = [text.splitlines(keepends=True) for text in (old, newer_pins.with_kind(new))]
    names = [f"{side}/clusters/versions.yaml" for side in "ab"]
    click.echo("".join(difflib.unified_diff(lines[0], lines[1], names[0], names[1])), nl=False)
