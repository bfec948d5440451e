"""bootgate init"""

import click

from bootgate import starter


@click.command("init")
@click.option(
    "--ci",
    type=click.Choice([*starter.PIPELINES], case_sensitive=False),
    help="[default: the one that this folder uses, or github]",
)
def command(ci: str | None) -> None:
    """Write bootgate.yaml, and a pipeline that gates, keeps the reports and promotes the baseline.

    It replaces no file.
    """
    for line in starter.write(ci):
        click.echo(line)
