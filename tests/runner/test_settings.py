import shlex
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bootgate.cli import run
from bootgate.config.profile.options import ClusterOptions
from bootgate.core.errors import UsageError
from bootgate.plugin import options
from bootgate.runner.settings import RunSettings


@pytest.mark.parametrize(
    ("written", "seconds"), [("90", 90), ("20m", 1200), ("1H 30M", 5400), ("0.5h", 1800)]
)
def test_a_deadline_is_read_as_people_write_it(written, seconds):
    assert RunSettings(deadline=written).deadline_seconds() == seconds


@pytest.mark.parametrize("written", ["", "0", "-5m", "5ms", "1h30", "1,5h", "1234567", "soon"])
def test_an_unclear_deadline_is_refused(written):
    with pytest.raises(UsageError, match="--deadline"):
        RunSettings(deadline=written).check()


@settings(derandomize=True, deadline=None, database=None, max_examples=200)
@given(st.text("0123456789.hms -e", max_size=9) | st.text(max_size=4))
def test_any_deadline_is_refused_or_fits_a_timer(written):
    try:
        assert 0 < RunSettings(deadline=written).deadline_seconds() < 2**31
    except UsageError:
        return


def test_the_repeat_command_pins_the_version_and_keeps_what_matters(tmp_path):
    (script := tmp_path / "it's a script").write_text("true")
    asked = RunSettings(ClusterOptions(kubernetes="1.34", node_setup=script), timeout_scale=2)
    words = shlex.split(asked.command("1.34.3", "a.py::test_a[x y]"))
    given = run.command.make_context("run", words[2:]).params
    assert (given["kubernetes"], given["node_setup"]) == ("1.34.3", script)
    assert (given["timeout_scale"], given["pytest_args"]) == (2, ("a.py::test_a[x y]",))


@pytest.mark.parametrize("name", ["out", "assets", "node-setup"])
@pytest.mark.parametrize("value", ["", " "])
def test_plain_pytest_takes_no_empty_path_for_the_current_folder(pytester, name, value):
    with pytest.raises(pytest.UsageError, match=f"--bootgate-{name}: it is empty"):
        pytester.parseconfig("-p", "bootgate.plugin.hooks", f"--bootgate-{name}={value}")


def test_plain_pytest_has_every_option_of_bootgate_run(pytester):
    flags = {
        "--profile": "p",
        "--kubernetes": "k",
        "--image": "i",
        "--node-setup": "s",
        "--node-file": "f",
        "--replace-image": "r",
        "--assets": "a",
        "--engine": "host",
        "--name": "n",
        "--suite": "full",
        "--out": "o",
        "--timeout-scale": "2",
        "--deadline": "1m",
        "--shard": "1/2",
        "--as-container": None,
        "--fail-fast": None,
        "--keep": None,
        "--pause-on-failure": None,
    }
    # pytest takes paths itself, is one process, and has its own file of defaults.
    others = {"pytest_args", "--tests", "--jobs", "--config"}
    shown = [each for each in run.command.params if not getattr(each, "hidden", False)]
    assert {*flags, *others} == {each.opts[0] for each in shown}
    words = [f"--bootgate{flag[1:]}{f'={value}' if value else ''}" for flag, value in flags.items()]
    cluster = ClusterOptions("p", "k", "i", Path("s"), ("f",), ("r",), Path("a"), "host", True)
    assert options.read(pytester.parseconfig("-p", "bootgate.plugin.hooks", *words)) == RunSettings(
        cluster, "n", "full", Path("o"), True, True, 2, "1m", fail_fast=True, shard="1/2"
    )
