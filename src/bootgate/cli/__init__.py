"""The command line. Each command is imported only when it is called, so that it starts quickly."""

import gc
import importlib
import sys
import traceback

import click

from bootgate.core import lifeline, streams
from bootgate.core.errors import BootgateError, HostError

# The module and its attribute, and the line that `--help` shows.
_FOR_IMAGES = {
    "run": ("run:command", "Boot a cluster, run the scenarios and give a verdict."),
    "gate": ("gate:command", "Decide whether a candidate image may ship."),
    "canary": ("canary:command", "Gate a new node in a cluster that you already have."),
    "accept": ("gate:accept", "Accept the changes that a gate blocked."),
    "promote": ("gate:promote", "Make a candidate that passed the new baseline."),
    "rollout": ("rollout:command", "Move a cluster under traffic from one image to another."),
    "diff": ("diff:command", "Show all that differs between two node images."),
    "bisect": ("bisect:command", "Find the change between two images that causes a failure."),
    "merge": ("merge:command", "Make one report of the shards of a run."),
    "matrix": ("matrix:command", "Run the cells of a nightly matrix, and show their trend."),
}
_FOR_CLUSTERS = {
    "up": ("clusters:up", "Make a cluster that stays."),
    "exec": ("clusters:execute", "Run a command or a shell on a node."),
    "kubeconfig": ("clusters:kubeconfig", "Print a kubeconfig for a cluster."),
    "diagnose": ("diagnose:command", "Name what is wrong with a cluster, or in a bundle."),
    "down": ("clusters:down", "Remove a cluster."),
}
_FOR_THE_HOST = {
    "init": ("init:command", "Write bootgate.yaml and a pipeline into this repository."),
    "doctor": ("doctor:command", "Say what this host lacks, and how to fix it."),
    "image": ("images:image", "Build a node image from packages."),
    "probe": ("canary:probe", "Push the image that a canary run needs to your registry."),
    "assets": ("images:assets", "Gather all that an offline run needs."),
    "clean": ("clusters:clean", "Remove what killed runs left behind."),
    "pins": ("pins:command", "Propose newer pins for clusters/versions.yaml."),
}
_SECTIONS = {
    "Test an image": _FOR_IMAGES,
    "Look into a cluster": _FOR_CLUSTERS,
    "Set up": _FOR_THE_HOST,
}
_COMMANDS = {name: entry for section in _SECTIONS.values() for name, entry in section.items()}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        module, _, name = _COMMANDS[cmd_name][0].partition(":")
        # Imports leave no garbage, and looking for it, then and at the exit, is a slow start.
        gc.disable()
        try:
            command: click.Command = getattr(importlib.import_module(f"{__name__}.{module}"), name)
            gc.freeze()
        finally:
            gc.enable()
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, section in _SECTIONS.items():
            with formatter.section(title):
                formatter.write_dl([(name, summary) for name, (_, summary) in section.items()])


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="bootgate", message="bootgate %(version)s")
def commands() -> None:
    """May this node image, with this CNI, go into production? If not, why?

    \b
    Exit codes: 0 pass; 1 the cluster or the image is at fault; 2 bad input;
    3 this host could not do the run; 130 or 143 interrupted.
    """


def main(group: click.Group = commands, name: str = "bootgate") -> None:
    streams.guard()
    lifeline.hold()
    try:
        code = group.main(prog_name=name, standalone_mode=False)
    except SystemExit as ended:
        code = ended.code
    except click.ClickException as error:
        error.show()
        code = 2
    except BootgateError as error:
        from bootgate.core import redact

        click.echo(f"bootgate: {redact.text(str(error))}", err=True)
        code = error.exit_code
    except (click.Abort, KeyboardInterrupt):
        from bootgate.core import interrupts

        code = 128 + (interrupts.received() or 2)
    except OSError as error:
        if not error.filename:
            traceback.print_exc()
        click.echo(f"bootgate: this host refused: {error}", err=True)
        code = HostError.exit_code
    except Exception:
        # Python's own code for this is 1, which would blame the image.
        traceback.print_exc()
        code = HostError.exit_code
    if lost := streams.lost_output():
        click.echo(f"bootgate: cannot write to standard output: {lost.strerror}", err=True)
        code = code or HostError.exit_code
    sys.exit(code)
