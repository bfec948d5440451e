"""bootgate diff"""

import click

from bootgate.cli.options import engine_option, working
from bootgate.config.profile.options import ClusterOptions, Engine


@click.command("diff")
@click.argument("old")
@click.argument("new")
@click.option("--json", "as_json", is_flag=True, help='Print {"files": [...], "packages": [...]}.')
@click.option(
    "--all", "whole", is_flag=True, help="List every file of each package, and the noise."
)
@engine_option
def command(old: str, new: str, as_json: bool, whole: bool, engine: Engine) -> None:
    """Show all that differs between two node images, the likeliest to matter first.

    Each is a reference, an archive or a disk. Nothing is booted, and the exit code is 0 whether
    or not they differ.
    """
    from bootgate.changes import compare, images, outline
    from bootgate.report.scrub import scrubbed

    given = {"OLD": old, "NEW": new}
    with (
        working(),
        images.opened(given, ClusterOptions(engine=engine)) as pair,
        compare.comparing(*pair) as comparison,
    ):
        difference = scrubbed(comparison.difference(every_line=whole))
    if as_json:
        click.echo(difference.model_dump_json(indent=2))
    else:
        outline.show(difference, whole=whole)
