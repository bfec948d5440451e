"""What several commands share: the cluster options, and the way that long work is shown."""

import dataclasses
import functools
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, get_args

import click

from bootgate.cli import config
from bootgate.cli.results import F, NamedPath
from bootgate.config.profile.options import ClusterOptions, Engine
from bootgate.config.project import SUITES

_PATH = NamedPath()

engine_option = click.option(
    "--engine",
    type=click.Choice(get_args(Engine), case_sensitive=False),
    default="auto",
    show_default=True,
)
timeout_scale_option = click.option(
    "--timeout-scale", type=float, default=1, metavar="X", help="Stretch every deadline."
)
_CLUSTER_OPTIONS = (
    config.option,
    click.option("--profile", default="kind-flannel", metavar="NAME|FILE", show_default=True),
    click.option("--kubernetes", metavar="VERSION", help="Read from the image when one is named."),
    click.option("--image", metavar="REF|FILE", help="The node image under test."),
    click.option(
        "--as-container",
        is_flag=True,
        help="Run a disk's files as container nodes. Its kernel is then not covered.",
    ),
    click.option(
        "--node-setup",
        type=_PATH,
        metavar="SCRIPT",
        help="Run as root on every node before Kubernetes starts.",
    ),
    click.option(
        "--node-file",
        "node_files",
        multiple=True,
        metavar="SRC:DEST",
        help="Put a file, such as your own kubelet, on every node. Repeatable.",
    ),
    click.option(
        "--replace-image",
        "replace_images",
        multiple=True,
        metavar="NAME=REF",
        help="Use your own build, a reference or an archive. Repeatable.",
    ),
    click.option(
        "--assets", type=_PATH, metavar="DIR", help="Take manifests and images from here."
    ),
    engine_option,
)
tests_option = functools.partial(
    click.option,
    "--tests",
    type=_PATH,
    multiple=True,
    metavar="PATH",
    help="Add your own tests to the suite. Repeatable.",
)
_SUITE_OPTIONS = (
    click.option("--fail-fast", is_flag=True, help="Run broad checks first; stop at a failure."),
    tests_option(),
    click.option(
        "--jobs",
        type=int,
        metavar="N",
        help="Use N clusters at once.  [default: as many as this host can carry]",
    ),
)


def suite_option(default: str | None, meaning: str | None = None) -> Callable[[F], F]:
    choices = click.Choice(SUITES, case_sensitive=False)
    return click.option("--suite", type=choices, default=default, show_default=True, help=meaning)


def cluster_options(command: Callable[..., None]) -> Callable[..., None]:
    """The command gets them all as `options`."""

    @functools.wraps(command)
    def gathered(**given: Any) -> None:
        own = {field.name: given.pop(field.name) for field in dataclasses.fields(ClusterOptions)}
        command(options=ClusterOptions(**own), **given)

    decorated: Callable[..., None] = gathered
    for option in reversed(_CLUSTER_OPTIONS):
        decorated = option(decorated)
    return decorated


def suite_options(command: Callable[..., None]) -> Callable[..., None]:
    """--fail-fast, --tests and --jobs."""
    for option in reversed(_SUITE_OPTIONS):
        command = option(command)
    return command


def hide_options(command: click.Command, *names: str) -> None:
    """They are still taken, so that a refusal can say what to use."""
    for option in command.params:
        if isinstance(option, click.Option) and option.name in names:
            option.hidden = True


@contextmanager
def working() -> Iterator[None]:
    """Show progress, and clean up when interrupted."""
    from bootgate.core import interrupts
    from bootgate.runner.progress import Progress

    with interrupts.handled(), Progress(sys.stderr).shown():
        yield
