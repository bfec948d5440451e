"""bootgate run"""

import dataclasses
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from bootgate.cli import config
from bootgate.cli.options import cluster_options, suite_option, suite_options, timeout_scale_option
from bootgate.cli.results import ONLY_SHOW, Judging, out_option
from bootgate.config.profile.options import ClusterOptions
from bootgate.core import paths
from bootgate.core.errors import UsageError
from bootgate.report import folder
from bootgate.runner.settings import RunSettings

if TYPE_CHECKING:
    from bootgate.report.model import Report
    from bootgate.runner.fail_fast import Judge
    from bootgate.runner.run import Run

_TAKE_A_VALUE = {"-k", "-m", "-p", "-o", "--deselect", "--ignore", "--ignore-glob", "--basetemp"}
_PYTEST_REFUSED = 4


@click.command("run", cls=Judging, writes=folder.REPORTS)
@cluster_options
@click.option("--name", metavar="N", help="Use this cluster from `bootgate up`.")
@suite_option("default")
@suite_options
@click.option("--shard", metavar="I/N", help="Run part I of N; `bootgate merge` joins the parts.")
@out_option("results", "Where the reports go.")
@click.option("--keep", is_flag=True, help="Leave the cluster running, and print its name.")
@click.option("--pause-on-failure", is_flag=True, help="Wait for Enter before anything is undone.")
@timeout_scale_option
@click.option("--deadline", metavar="20m", help="Finish within this time, clean-up included.")
@click.option("--job", is_flag=True, hidden=True)
@click.option("--brief", is_flag=True, hidden=True)
@click.option("--measure", is_flag=True, hidden=True)
@click.option("--gate-waivers", type=Path, hidden=True)
@click.option("--gate-baseline", type=Path, hidden=True)
@click.option("--gate-changed", multiple=True, hidden=True)
@click.argument("pytest_args", nargs=-1, metavar="[-- PYTEST ARGS]")
def command(options: ClusterOptions, pytest_args: tuple[str, ...], **given: Any) -> None:
    """Boot a cluster, run the scenarios and give a verdict.

    After --, `-k dns` or a test's id picks scenarios, and a path runs your own tests instead.
    """
    if given["name"] is not None and config.is_from_file("profile"):
        options = dataclasses.replace(options, profile=ClusterOptions.profile)
    settings = RunSettings(cluster=options, **given)
    # A suite's tests are the same for every image.
    settings.check(of_any_image=bool(ONLY_SHOW & {*pytest_args}))
    refuse_our_options(pytest_args)
    raise SystemExit(start(settings, pytest_args)[0])


def start(settings: RunSettings, pytest_args: Sequence[str]) -> "tuple[int, Report | None]":
    """Run the tests, or only show what pytest is asked for. Gives the exit code and the report."""
    import pytest

    from bootgate.plugin import hooks
    from bootgate.runner.run import Run

    run = Run(settings, pytest_args, _judge(settings))
    arguments = _pytest_arguments(pytest_args, settings.tests)
    if ONLY_SHOW & {*pytest_args}:
        return 2 * bool(pytest.main(["-q", *arguments], plugins=[hooks.Driver(run)])), None
    return drive(run, arguments), run.report


def drive(run: "Run", arguments: Sequence[str], plugins: Sequence[object] = ()) -> int:
    import pytest

    from bootgate.core import interrupts
    from bootgate.plugin import hooks

    quiet = ["-qq", "--no-header", "--no-summary", "--tb=no", "--capture=no"]
    try:
        run.begin(sys.stderr)
        code = pytest.main([*quiet, *arguments], plugins=[hooks.Driver(run), *plugins])
        if code == _PYTEST_REFUSED:
            run.problems.broke(UsageError("pytest refused the arguments after --"))
    except interrupts.Interrupted:
        pass
    finally:
        run.finish()
    run.show()
    return run.exit_code


def pytest_settings(root: Path) -> list[str]:
    """The user's own, in files or in the environment, must not change what a verdict means."""
    for name in ("PYTEST_ADDOPTS", "PYTEST_PLUGINS"):
        os.environ.pop(name, None)
    os.environ["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    return [
        *("-c", os.devnull, f"--rootdir={root}", f"--confcutdir={root}", "--strict-markers"),
        *("-p", "bootgate.plugin.hooks", "-p", "no:cacheprovider"),
        *("-W", "ignore::pytest.PytestAssertRewriteWarning"),
        *("-W", "error:assertion is always true:pytest.PytestAssertRewriteWarning"),
        *("-W", "error::pytest.PytestReturnNotNoneWarning"),
    ]


def _judge(settings: RunSettings) -> "Judge | None":
    if not (settings.fail_fast and (settings.gate_waivers or settings.gate_baseline)):
        return None
    from bootgate.gate import fail_fast, waivers
    from bootgate.report import files

    known = files.read(settings.gate_baseline).behaviour if settings.gate_baseline else {}
    return fail_fast.GateJudge(waivers.load(settings.gate_waivers), known)


def refuse_our_options(pytest_args: Sequence[str]) -> None:
    """They are for plain pytest. Here they would be ignored, and another image would be tested."""
    for word in pytest_args:
        if word.startswith("--bootgate-") and not word.startswith("--bootgate-shuffle"):
            option = word.replace("bootgate-", "", 1)
            raise UsageError(f"{word} is for plain pytest; give {option} before the --")


def _pytest_arguments(pytest_args: Sequence[str], added: Sequence[Path]) -> list[str]:
    from bootgate.runner import added_tests

    words, ours, own = [], False, False
    for before, word in zip(["", *pytest_args], pytest_args, strict=False):
        file = word.partition("::")[0]
        if file and not word.startswith("-") and before not in _TAKE_A_VALUE:
            if _holds_tests(Path(file)):
                own = True
            elif _holds_tests(paths.SCENARIOS / file):
                ours, word = True, f"{paths.SCENARIOS}/{word}"
            elif found := added_tests.find(file, added):
                own, word = True, f"{found}{word.removeprefix(file)}"
        words.append(word)
    root = Path.cwd() if own or added else paths.SCENARIOS
    places = [] if own or ours else [paths.SCENARIOS, *(place.absolute() for place in added)]
    return [*pytest_settings(root), *map(str, places), *words]


def _holds_tests(path: Path) -> bool:
    return path.is_dir() or (path.suffix == ".py" and path.is_file())
