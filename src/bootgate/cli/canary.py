"""bootgate canary, and bootgate probe"""

import dataclasses
import shutil
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from bootgate.cli import config
from bootgate.cli import run as running
from bootgate.cli.options import suite_option, tests_option, timeout_scale_option, working
from bootgate.cli.results import ONLY_SHOW, Judging, file_option, out_option, waivers_option
from bootgate.config.canary import NAMESPACE, Canary, Visit, check_names
from bootgate.core.errors import HostError, UsageError
from bootgate.report import folder
from bootgate.runner.settings import RunSettings

if TYPE_CHECKING:
    from bootgate.report.model import Report

_WRITES = (*folder.GATE_FILES, *folder.RUN_FILES)


@click.command("canary", cls=Judging, writes=_WRITES)
@file_option("--kubeconfig", help="That of the cluster. Required, so that none is used by chance.")
@click.option("--context", metavar="NAME", help="[default: the kubeconfig's current one]")
@click.option("--node", metavar="NEW", help="The node that runs the new image. Required.")
@click.option(
    "--against", metavar="OLD", help="Gate it against this node, which has the old image."
)
@click.option("--probe-image", metavar="REF", help="From `bootgate probe --push`. kind needs none.")
@click.option("--namespace", default=NAMESPACE, metavar="NAME", show_default=True)
@click.option(
    "--disposable",
    metavar="NEW",
    help="Name the new node again to allow kills, reboots, static pods and timers on it.",
)
@click.option("--network-policy", is_flag=True, help="The CNI enforces NetworkPolicy, so test it.")
@click.option("--print-rbac", is_flag=True, help="Print the namespace and the RBAC that it needs.")
@config.option
@suite_option("full")
@tests_option()
@waivers_option("With --against: accepted changes, and known problems that may ship.")
@timeout_scale_option
@out_option("results", "Where the reports go.")
@click.option("--visit", hidden=True)
@click.argument("pytest_args", nargs=-1, metavar="[-- PYTEST ARGS]")
def command(
    suite: str,
    tests: tuple[Path, ...],
    waiver_file: Path | None,
    timeout_scale: float,
    out: Path,
    print_rbac: bool,
    visit: str | None,
    pytest_args: tuple[str, ...],
    **given: Any,
) -> None:
    """Test a node with a new image in a cluster that you already have.

    It stays in its own namespace, reads nothing of other workloads, and changes nothing on a node
    that you have not named as disposable.
    """
    settings = RunSettings(
        suite=suite,
        tests=tests,
        out=out,
        timeout_scale=timeout_scale,
        jobs=1,
        gate_waivers=waiver_file,
    )
    if print_rbac:
        _print_rbac(given["namespace"], given["node"], given["against"])
        return
    if visit:
        raise SystemExit(_for_a_gate(settings, visit))
    running.refuse_our_options(pytest_args)
    if ONLY_SHOW & {*pytest_args}:
        raise SystemExit(running.start(settings, ["-m", "canary", *pytest_args])[0])
    for name in ("kubeconfig", "node"):
        if given[name] is None:
            raise click.UsageError(f"Missing option '--{name}'.")
    asked = Canary(**given)
    asked.check()
    settings.check()
    if waiver_file and not asked.against and not config.is_from_file("waiver_file"):
        raise UsageError("--waivers is for a gate; name the old node with --against")
    raise SystemExit((_gate if asked.against else _alone)(asked, settings, pytest_args))


def _alone(asked: Canary, settings: RunSettings, pytest_args: Sequence[str]) -> int:
    from bootgate.report import files

    try:
        with _visiting(asked, settings) as prepared:
            return running.start(prepared, pytest_args)[0]
    except HostError as error:
        with folder.claimed(settings.out, folder.RUN_FILES):
            files.write(files.not_run(str(error)), settings.out)
        raise


def _gate(asked: Canary, settings: RunSettings, pytest_args: Sequence[str]) -> int:
    from bootgate.core import interrupts
    from bootgate.gate import canary, waivers
    from bootgate.gate.model import Gate
    from bootgate.report.model import EXIT_CODES

    def run(own: RunSettings) -> "Report":
        code, report = running.start(own, pytest_args)
        if interrupts.received() or not report:
            raise KeyboardInterrupt
        if code == UsageError.exit_code:
            raise SystemExit(code)
        return report

    began, allowed = time.monotonic(), waivers.load(settings.gate_waivers)
    inputs = [path for path in (asked.kubeconfig, settings.gate_waivers) if path]
    with folder.claimed(settings.out, folder.GATE_FILES, inputs):
        for side in canary.SIDES:
            folder.withdraw(settings.out / side, folder.RUN_FILES, inputs)
        try:
            with _visiting(asked, settings) as prepared:
                gate, report = canary.decide(prepared, allowed, run, narrowed=bool(pytest_args))
        except HostError as error:
            gate, report = Gate(verdict="error", reason=str(error)), None
        return EXIT_CODES[canary.publish(gate, report, settings, began).verdict]


def _for_a_gate(settings: RunSettings, visit: str) -> int:
    from pydantic import TypeAdapter

    prepared = TypeAdapter(Visit).validate_json(visit)
    return running.start(dataclasses.replace(settings, canary=prepared, brief=True), ())[0]


@contextmanager
def _visiting(asked: Canary, settings: RunSettings) -> Iterator[RunSettings]:
    from bootgate.cluster.canary import visit
    from bootgate.core import converge, interrupts
    from bootgate.runner.progress import Progress

    # The run in between shows its own progress.
    with interrupts.handled(), converge.patience(scale=settings.timeout_scale):
        progress, visited = Progress(sys.stderr), ExitStack()
        try:
            with progress.shown():
                prepared = visited.enter_context(visit.prepared(asked))
            yield dataclasses.replace(settings, canary=prepared)
        finally:
            with progress.shown():
                visited.close()


def _print_rbac(namespace: str, *nodes: str | None) -> None:
    import yaml

    from bootgate.cluster.canary import rights

    check_names(namespace, *nodes)
    documents = rights.documents(namespace, list(filter(None, nodes)))
    click.echo(yaml.safe_dump_all(documents, sort_keys=False), nl=False)


@click.command("probe")
@click.option("--push", metavar="REGISTRY/REPOSITORY", help="Push it, with your Docker login.")
@file_option("--save", help="Write it as an archive, for `ctr -n k8s.io images import`.")
@click.option(
    "--arch",
    type=click.Choice(["amd64", "arm64"]),
    default="amd64",
    show_default=True,
    help="That of the nodes.",
)
def probe(push: str | None, save: Path | None, arch: str) -> None:
    """Build the image of bootgate's test pods, for the nodes of a canary run."""
    if push is None and not save:
        raise UsageError("give --push REGISTRY/REPOSITORY, or --save FILE")
    from bootgate.artifacts.images import packaged_pods
    from bootgate.cluster.canary import probe_image

    if save and (save.exists() or not save.parent.is_dir()):
        raise UsageError(f"--save: {save} must be a new file in a folder that exists")
    with working():
        pushed = None if push is None else probe_image.push(push, arch)
        image = packaged_pods.probe(arch).image
    if save:
        shutil.copyfile(image.archive, save)
    click.echo(f"run with: --probe-image {pushed or image.ref}")
