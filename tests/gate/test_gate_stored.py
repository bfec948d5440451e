"""A stored report is judged for what it ran, and must be of what was asked for."""

import hashlib
import json
import re
from pathlib import Path

import pytest
from stored_reports import PASS, bootgate, passed, variant

from bootgate.config import profile
from bootgate.config.profile import checksums
from bootgate.core import paths
from bootgate.report import files
from bootgate.runner import child, suites

RELEASED_SMOKE = files.read(PASS).suite_tests


@pytest.fixture(autouse=True)
def _in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("BOOTGATE_CACHE", str(tmp_path / "cache"))


def decision():
    return json.loads(Path("results/gate.json").read_text())


def gap(what, **fields):
    return [{"what": what, "why": "the profile has one node"} | fields]


@pytest.mark.parametrize("flags", [[], ["--suite=smoke"]])
@pytest.mark.parametrize(
    "report",
    [
        {"suite_tests": ["a", "b"], "tests": passed("a")},
        {"suite_tests": ["a", "b"], "tests": passed("a", "c")},
        {"suite_tests": ["a", "b"], "tests": passed("a"), "not_covered": gap("b", avoidable=True)},
        {"tests": passed(RELEASED_SMOKE[0])},
        {"tests": passed(*RELEASED_SMOKE[:-1])},
        {"suite_tests": None, "setting": {"selection": "-k dns"}},
    ],
)
def test_part_of_a_suite_is_refused_however_it_was_selected(report, flags, capsys):
    assert bootgate("gate", "--candidate", variant("part.json", **report), *flags) == 2
    assert "not the whole smoke suite" in capsys.readouterr().err


@pytest.mark.parametrize(
    "report",
    [
        {},
        {"tests": passed(*RELEASED_SMOKE[:-1]), "not_covered": gap(RELEASED_SMOKE[-1])},
        {"suite_tests": ["a", "b"], "tests": passed("a"), "not_covered": gap("b")},
        {"suite_tests": ["a"], "tests": passed("a"), "setting": {"selection": "-k a"}},
        {"suite_tests": ["a"], "tests": passed("a", "mine"), "setting": {"own_tests": True}},
    ],
)
def test_a_whole_suite_of_any_release_passes_and_is_named(report):
    assert bootgate("gate", "--candidate", variant("all.json", **report), "--suite=smoke") == 0
    assert "in the smoke suite" in decision()["reason"]


def test_a_smoke_run_is_no_full_one():
    assert bootgate("gate", "--candidate", PASS, "--suite=full") == 2


def test_own_tests_are_judged_but_never_as_a_suite():
    setting = {"own_tests": True, "selection": "test_own.py"}
    variant("own.json", suite_tests=["a"], tests=passed("mine"), setting=setting)
    assert bootgate("gate", "--candidate=own.json") == 0
    assert "in the selection test_own.py" in decision()["reason"]
    assert bootgate("gate", "--candidate=own.json", "--suite=smoke") == 2


def test_a_suites_members_are_listed_whatever_the_users_settings(monkeypatch):
    monkeypatch.setenv("PYTEST_ADDOPTS", "-k dns")
    Path("pytest.ini").write_text("[pytest]\npython_files = test_dns.py\n")
    members = suites.members.__wrapped__("smoke")
    assert set(RELEASED_SMOKE) <= set(members)
    assert all((paths.SCENARIOS / each.partition("::")[0]).is_file() for each in members)


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        ("--profile=kubeadm-calico --kubernetes=1.33", "another profile, kind-flannel"),
        ("--profile=nosuch", "no profile is named"),
        ("--kubernetes=1.33", "is of Kubernetes 1.34.3, not 1.33"),
        ("--kubernetes=1.3", "not 1.3"),
        ("--kubernetes=1.34.2", "not 1.34.2"),
        ("--kubernetes=", "--kubernetes"),
        ("--profile=./kind-flannel.yaml", "differs in cni"),
        ("--node-setup=kind-flannel.yaml", "--node-setup cannot change"),
        ("--node-file=kind-flannel.yaml:/a", "--node-file cannot change"),
        ("--replace-image=flannel=mine:1", "--replace-image cannot change"),
        ("--assets=.", "--assets cannot change"),
        ("--baseline=other.json --fresh-baseline", "--fresh-baseline needs an image"),
        ("--timeout-scale=0", "--timeout-scale must"),
        ("--deadline=soon", "--deadline: 'soon'"),
        ("--baseline=other.json --profile=kind-flannel", "--baseline: other.json is of another"),
    ],
)
def test_an_option_that_a_stored_report_does_not_fit_is_refused(flags, said, capsys):
    Path("kind-flannel.yaml").write_text("provider: kind\ncni: calico\n")
    variant("other.json", setting={"profile": "kind-calico"})
    assert bootgate("gate", "--candidate", PASS, *flags.split()) == 2
    assert said in capsys.readouterr().err


def test_options_that_fit_are_taken_and_the_default_profile_asks_for_nothing():
    fitting = "--profile=Kind_Flannel --kubernetes=v1.34 --timeout-scale=2 --deadline=5m"
    assert bootgate("gate", "--candidate", PASS, *fitting.split()) == 0
    assert bootgate("gate", "--candidate", variant("a.json", setting={"profile": "mine"})) == 0
    on_a_disk = {"profile": "kubeadm-flannel", "provider": "kubeadm"}
    variant("vm.json", setting=on_a_disk, host={"engine": "qemu 10.0 (KVM)"})
    assert bootgate("gate", "--candidate=vm.json", "--profile=kind-flannel") == 0


def test_a_profile_that_was_edited_since_the_run_is_another(capsys):
    Path("mine.yaml").write_text("provider: kind\ncni: flannel\nkindConfig: kind.yaml\n")
    Path("kind.yaml").write_text("kind: Cluster\n")
    keys = checksums.of_keys(profile.load("mine.yaml"))
    variant("a.json", setting={"profile": "mine", "profile_keys": keys})
    assert bootgate("gate", "--candidate=a.json", "--profile=mine.yaml") == 0
    Path("kind.yaml").write_text("kind: Cluster\nfeatureGates: {A: true}\n")
    assert bootgate("gate", "--candidate=a.json", "--profile=mine.yaml") == 2
    assert "differs in kindConfig" in capsys.readouterr().err


@pytest.mark.parametrize("number", ['"NaN"', '"inf"', "NaN", "1e999", "1e308", "-1", "true"])
@pytest.mark.parametrize("key", ['"bootstrap"', '"seconds"', '"end"'])
def test_a_time_that_is_none_is_refused(key, number, capsys):
    Path("a.json").write_text(re.sub(rf"{key}: [\d.]+", f"{key}: {number}", PASS.read_text()))
    assert bootgate("gate", "--candidate=a.json", "--baseline", PASS) == 2
    assert "a.json" in capsys.readouterr().err


@pytest.mark.parametrize("blank", ["", "~", "''", "' '"])
@pytest.mark.parametrize("key", ["profile", "Kubernetes", "kind"])
def test_a_blank_does_not_widen_a_waiver(key, blank, capsys):
    Path("w.yaml").write_text(f"- name: a\n  reason: b\n  expires: 2999-01-01\n  {key}: {blank}\n")
    assert bootgate("gate", "--candidate", PASS, "--waivers=w.yaml") == 2
    assert f"w.yaml:4: {key}: it is blank" in capsys.readouterr().err


def test_a_long_name_that_is_aliased_many_times_is_refused(capsys):
    first = f"- &w {{name: {'a' * 200_000}, reason: b, expires: 2999-01-01}}\n"
    Path("w.yaml").write_text(first + "- *w\n" * 1000)
    assert bootgate("gate", "--candidate", PASS, "--waivers=w.yaml") == 2
    assert "aliases expand" in capsys.readouterr().err


def test_help_offers_only_what_the_gate_takes(capsys):
    assert bootgate("gate", "--help") == 0
    words = capsys.readouterr().out.split()
    assert {"--timeout-scale", "--deadline"} <= {*words}
    assert "--image" not in words


def test_an_images_run_gets_the_scale_and_what_is_left_of_the_deadline(monkeypatch):
    made = []
    monkeypatch.setattr(child, "run", lambda words, _: made.append(words) or files.read(PASS))
    assert bootgate("gate", "--candidate=node:1", "--timeout-scale=2", "--deadline=1h") == 0
    assert made[0][-5:-2] == ["--timeout-scale", "2", "--deadline"]
    assert 3000 < int(made[0][-2].removesuffix("s")) < 3600
    assert bootgate("gate", "--candidate=node:1", "--deadline=0.1s") == 3
    assert len(made) == 1


def test_a_container_is_not_held_to_a_baseline_from_virtual_machines(capsys):
    on_a_disk = {"profile": "kubeadm-flannel", "provider": "kubeadm"}
    variant("vm.json", setting=on_a_disk, host={"engine": "qemu 10.0 (KVM)"})

    assert bootgate("gate", "--candidate=node:1", "--baseline=vm.json", "--as-container") == 2
    assert "ran on virtual machines" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("key", "typed"),
    [
        ("podImages", "[registry.example.com/a:1, {}]"),
        ("nodes", "[{{role: control-plane}}, {{role: worker, image: {}}}]"),
    ],
)
def test_a_profile_with_an_archive_is_the_same_in_another_checkout(key, typed, capsys):
    def checkout(folder, archive="../out/a.tar"):
        for each in ("ci", "out", "other"):
            Path(folder, each).mkdir(parents=True)
        Path(folder, "ci", archive).write_text(folder)
        file = Path(folder, "ci/mine.yaml")
        file.write_text(f"provider: kind\ncni: flannel\n{key}: {typed.format(archive)}\n")
        return str(file)

    keys = checksums.of_keys(profile.load(checkout("one")))
    variant("a.json", setting={"profile": "mine", "profile_keys": keys})
    assert bootgate("gate", "--candidate=a.json", "--profile", checkout("deeper/two")) == 0
    assert bootgate("gate", "--candidate=a.json", "--profile", checkout("3", "../other/a.tar")) == 2
    assert f"differs in {key}" in capsys.readouterr().err


def test_a_patch_counts_with_its_name_except_in_an_older_report(capsys):
    Path("mine.yaml").write_text("provider: kubeadm\ncni: flannel\nkubeadmPatches: patches\n")
    Path("patches").mkdir()
    Path("patches/etcd.yaml").write_text(patch := "metadata: {labels: {a: b}}\n")
    older = {"kubeadm_patches": hashlib.sha256(patch.encode()).hexdigest()[:12]}
    for name, keys in (("new", checksums.of_keys(profile.load("mine.yaml"))), ("older", older)):
        variant(name, setting={"profile": "mine", "provider": "kubeadm", "profile_keys": keys})
        assert bootgate("gate", f"--candidate=./{name}", "--profile=mine.yaml") == 0

    Path("patches/etcd.yaml").rename("patches/kube-scheduler.yaml")

    assert bootgate("gate", "--candidate=./new", "--profile=mine.yaml") == 2
    assert "differs in kubeadmPatches" in capsys.readouterr().err


def test_a_report_that_has_the_checksum_of_an_archives_absolute_path_is_still_taken(tmp_path):
    Path("mine.yaml").write_text("provider: kind\ncni: flannel\npodImages: a.tar\n")
    Path("a.tar").touch()
    for folder, code in ((tmp_path, 0), (tmp_path / "elsewhere", 2)):
        old = hashlib.sha256(repr((f"{folder}/a.tar",)).encode()).hexdigest()[:12]
        variant("a.json", setting={"profile": "mine", "profile_keys": {"pod_images": old}})
        assert bootgate("gate", "--candidate=a.json", "--profile=mine.yaml") == code
