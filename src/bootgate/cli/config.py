"""--config, which makes the keys of bootgate.yaml the defaults of a command's options."""

from pathlib import Path

import click
from click.core import ParameterSource

from bootgate.cli.results import file_option
from bootgate.config import project, userfile


def is_from_file(option: str) -> bool:
    return click.get_current_context().get_parameter_source(option) == ParameterSource.DEFAULT_MAP


def _load(context: click.Context, _option: click.Parameter, named: Path | None) -> None:
    if not (file := named or project.usual_file()):
        return
    defaults = userfile.read_settings(file, project.Project).model_dump(exclude_defaults=True)
    if defaults:
        click.echo(f"settings: {file}", err=True)
    context.default_map = {
        "waiver_file" if key == "waivers" else key: value for key, value in defaults.items()
    }


option = file_option(
    "--config",
    envvar=project.VARIABLE,
    is_eager=True,
    expose_value=False,
    callback=_load,
    help=f"Defaults for the other options.  [default: {project.FILE}, if it exists]",
)
