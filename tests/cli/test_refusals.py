"""What ends before anything is started."""

import fcntl
import json
import os
import subprocess
import sys

import pytest
from stored_reports import variant

from bootgate import cli
from bootgate.core import paths
from bootgate.runner import suites

SCENARIO = "def test_it(worker): pass\n"


@pytest.fixture(autouse=True)
def _nothing_starts(tmp_path, monkeypatch):
    monkeypatch.setenv("BOOTGATE_CACHE", str(tmp_path / "cache"))
    monkeypatch.chdir(tmp_path)
    (tmp_path / "bad.yaml").write_text("provider: kind\ncni: flannel\nwokers: 2\n")
    (tmp_path / "empty.sh").touch()
    yield
    assert not (tmp_path / "cache/engine").exists()


def python(*words):
    # With no PATH there is no engine of the user's.
    env = os.environ | {"PATH": "", "PYTHONDONTWRITEBYTECODE": "1"}
    argv = [sys.executable, *map(str, words)]
    return subprocess.run(argv, capture_output=True, text=True, timeout=120, env=env)


def bootgate_run(*words):
    return python("-m", "bootgate", "run", "--engine=host", *words)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("run --profile bad.yaml", "bad.yaml:3: wokers: unknown key; did you mean workers?"),
        ("run --profile kind-flanel", "did you mean kind-flannel?"),
        ("run --image=", "--image"),
        ("run --suite quick", "not one of"),
        ("run --name a --kubernetes 1.34", "drop --name or the cluster options"),
        ("run --timeout-scale 0", "--timeout-scale"),
        ("run --node-setup gone.sh", "gone.sh"),
        ("run --node-setup empty.sh", "empty.sh is empty"),
        ("run -- --bootgate-image=mine", "give --image=mine before the --"),
        ("up --name a --timeout-scale nan", "--timeout-scale"),
        ("up --name ../a", "is no cluster name"),
        ("exec --name a worker -- true", "no cluster is named a"),
        ("kubeconfig --name a", "no cluster is named a"),
        ("down --name a", "no cluster is named a"),
        ("gate --candidate=", "--candidate is empty"),
        ("gate --candidate gone.json", "gone.json: cannot read"),
        ("gate --candidate a --image b", "not --image"),
        ("gate --candidate a --waivers bad.yaml", "bad.yaml:1"),
        ("matrix run no-such-cell", "no cell fits"),
        ("matrix run --deadline soon", "--deadline"),
        ("assets --engine=host --out=", "'--out': it is empty"),
        ("rnu", "No such command"),
    ],
)
def test_bad_input_exits_2_and_names_the_cause(words, message, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["bootgate", *words.split()])
    with pytest.raises(SystemExit) as exited:
        cli.main()
    assert exited.value.code == 2
    assert message in capsys.readouterr().err


@pytest.mark.parametrize("words", ["--help", "run --help", "run --profile bad.yaml"])
def test_help_and_refusals_load_nothing_that_is_slow_to_import(words):
    imported = python("-X", "importtime", "-m", "bootgate", *words.split()).stderr
    names = {line.rpartition("|")[2].strip() for line in imported.splitlines()}
    assert "click" in names
    assert not names & {"pytest", "kubernetes", "testinfra", "rich", "requests", "jinja2"}


@pytest.mark.parametrize(
    ("words", "stale"),
    [("run --profile bad.yaml", "report.json"), ("gate --candidate=", "junit.xml")],
)
def test_an_earlier_verdict_does_not_outlive_a_refusal(tmp_path, words, stale):
    (tmp_path / "results").mkdir()
    (tmp_path / "results" / stale).touch()
    assert python("-m", "bootgate", *words.split()).returncode == 2
    assert not (tmp_path / "results" / stale).exists()


@pytest.mark.parametrize(
    "words",
    [
        "bootgate run --engine=host",
        "bootgate run --profile bad.yaml",
        "bootgate gate --engine=host --candidate=a",
        f"pytest -p no:cacheprovider {paths.SCENARIOS} --bootgate-engine=host",
    ],
    ids=["run", "refused", "gate", "pytest"],
)
def test_a_folder_that_is_in_use_is_refused_and_left_alone(tmp_path, words):
    (tmp_path / "results").mkdir()
    (tmp_path / "results/junit.xml").write_text("the first run's")
    held = os.open(tmp_path / "results", os.O_RDONLY)
    try:
        fcntl.flock(held, fcntl.LOCK_EX)
        assert python("-m", *words.split()).returncode == 2
    finally:
        os.close(held)
    assert [file.read_text() for file in (tmp_path / "results").iterdir()] == ["the first run's"]


@pytest.mark.parametrize(
    ("source", "words", "reason"),
    [
        (SCENARIO, ["test_own.py"], "there is no container engine"),
        (SCENARIO, ["-k", "no_such_test"], "no test that uses a cluster is selected"),
        ("def test_unit(): pass", ["test_own.py"], "no test that uses a cluster is selected"),
        ("def test_it(worker): assert (0, 'why')", ["."], "assertion is always true"),
        ("import gone", ["test_own.py"], "test_own.py was not collected"),
        ("import pytest\npytest.importorskip('gone')", ["."], "test_own.py was not collected"),
    ],
)
def test_a_run_that_tests_nothing_exits_3_with_a_report(tmp_path, source, words, reason):
    (tmp_path / "test_own.py").write_text(source)
    assert bootgate_run("--", *words).returncode == 3
    report = json.loads((tmp_path / "results/report.json").read_text())
    assert report["verdict"] == "error"
    assert reason in report["reason"]


def test_a_class_that_pytest_passes_over_is_named_in_the_report(tmp_path):
    (tmp_path / "test_own.py").write_text(f"{SCENARIO}class TestAgent:\n  def __init__(self): ...")
    bootgate_run("--", "test_own.py")
    (warning,) = json.loads((tmp_path / "results/report.json").read_text())["warnings"]
    assert "cannot collect test class 'TestAgent'" in warning


def test_a_candidate_that_cannot_be_had_costs_no_run_of_the_baseline(tmp_path):
    done = python("-m", "bootgate", "gate", "--engine=host", "--candidate=a", "--baseline=b")
    assert done.returncode == 3
    assert json.loads((tmp_path / "results/gate.json").read_text())["verdict"] == "error"
    assert not (tmp_path / "results/baseline").exists()


def test_what_pytest_refuses_exits_2():
    assert bootgate_run("--", "test_gone.py").returncode == 2


def test_a_scenario_is_picked_by_its_id_from_any_folder():
    test = "test_bootstrap.py::test_bootstrap_reaches_every_node"
    listed = bootgate_run("--", test, "--collect-only").stdout
    assert [line for line in listed.splitlines() if "::" in line] == [test]


@pytest.mark.parametrize(
    "words",
    [
        "bootgate run --engine=host -- --fixtures",
        "bootgate run --engine=host --suite=smoke -- --fixtures-per-test",
        f"pytest -p no:cacheprovider {paths.SCENARIOS} --bootgate-engine=host --fixtures",
        f"pytest -p no:cacheprovider {paths.SCENARIOS} --bootgate-engine=host --fixtures-per-test",
    ],
    ids=["run", "run per test", "pytest", "per test"],
)
def test_a_list_of_fixtures_begins_no_run(tmp_path, words):
    variant(tmp_path / "results/report.json")
    before = (tmp_path / "results/report.json").read_text()
    listed = python("-m", *words.split())
    assert (listed.returncode, "The first worker" in listed.stdout) == (0, True)
    assert [file.read_text() for file in (tmp_path / "results").iterdir()] == [before]


def test_the_suite_of_a_profile_with_vm_is_listed_without_its_disk(tmp_path):
    """A run with chosen or added tests lists its suite, and so does a gate."""
    (profile := tmp_path / "vm.yaml").write_text(
        "provider: kubeadm\ncni: flannel\nvm: {memory: 2G}"
    )

    assert suites.members("smoke", None, str(profile)) == suites.members("smoke")
    assert "must be a disk" in bootgate_run(f"--profile={profile}").stderr


@pytest.mark.parametrize(
    ("option", "code", "message"),
    [
        ("--bootgate-profile=bad.yaml", 2, "did you mean workers?"),
        ("--bootgate-engine=host", 3, "there is no container engine"),
        ("--bootgate-out=bad.yaml/results", 3, "cannot write"),
    ],
)
def test_plain_pytest_exits_as_bootgate_does(option, code, message):
    done = python("-m", "pytest", "-p", "no:cacheprovider", paths.SCENARIOS, option)
    assert done.returncode == code
    assert message in done.stdout + done.stderr
    assert "Traceback" not in done.stderr


def test_an_unrelated_pytest_run_gets_nothing_from_bootgate(tmp_path):
    (tmp_path / "test_other.py").write_text(
        "import sys, pytest\n"
        "def test_it(request):\n"
        "    assert 'bootgate' not in sys.modules\n"
        "    with pytest.raises(pytest.FixtureLookupError):\n"
        "        request.getfixturevalue('cluster')\n"
    )
    done = python("-m", "pytest")
    assert done.returncode == 0, done.stdout
    assert not (tmp_path / "results").exists()


@pytest.mark.parametrize("words", ["run", "up --name a", "clean"])
def test_a_cache_that_cannot_be_written_is_named(tmp_path, monkeypatch, words):
    # Not by its mode, which root is not held to.
    monkeypatch.setenv("BOOTGATE_CACHE", str(tmp_path / "empty.sh/cache"))
    done = python("-m", "bootgate", *words.split())
    assert done.returncode == 3
    assert "set BOOTGATE_CACHE" in done.stdout + done.stderr
    assert "Traceback" not in done.stdout + done.stderr
