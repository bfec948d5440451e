"""The gate's decisions on records of real images."""

import shlex
from pathlib import Path

import pytest
from stored_reports import bootgate, recorded, written

KUBELET = "/etc/default/kubelet"


@pytest.fixture(autouse=True)
def _elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def gate(baseline, candidate, *more):
    for name in {baseline, candidate}:
        Path(f"{name}.json").write_text(recorded(name).model_dump_json())
    return bootgate("gate", f"--baseline={baseline}.json", f"--candidate={candidate}.json", *more)


def decisions():
    return {each["name"]: [e["name"] for e in each["effects"]] for each in written()["decisions"]}


@pytest.mark.parametrize(
    "sides",
    [("plain", "harmless"), ("1.34.0", "plain"), ("plain", "other-host"), ("other-host", "plain")],
)
def test_a_sound_image_passes(sides):
    assert gate(*sides) == 0


@pytest.mark.parametrize(
    ("sides", "cause"),
    [
        (("1.33.4", "plain"), "Kubernetes"),
        (("plain", "containerd-2"), "containerd"),
        (("plain", "kubelet-flags"), KUBELET),
    ],
)
def test_one_cause_takes_one_decision(sides, cause):
    assert gate(*sides) == 1
    assert list(decisions()) == [cause]


def test_an_account_is_one_decision_with_its_sudo_rules_and_the_ssh_that_lets_it_in():
    assert gate("plain", "exposed") == 1
    found = decisions()
    own = {"account.builder.password", "sudo.builder", "ssh.passwordauthentication", "port.tcp/22"}
    assert own <= {*found["account.builder"]}
    assert not [name for name in found if "ssh.service" in name or "sudoers" in name]
    assert found["/root/.ssh/authorized_keys"] == ["account.root.keys"]
    assert "kubelet.authorization.mode" in found[KUBELET]
    assert "/etc/sudoers.d/builder" in Path("results/summary.md").read_text()


@pytest.mark.parametrize("candidate", ["exposed", "other-host-losses", "containerd-2"])
def test_every_decision_is_needed_and_all_of_them_ship_it(candidate):
    waivers = Path("waivers.yaml")
    waivers.write_text("waivers:\n")
    assert gate("plain", candidate, "--waivers", waivers) == 1
    *others, last = written()["decisions"]
    for each in others:
        assert bootgate(*shlex.split(each["command"])[1:]) == 0
    assert gate("plain", candidate, "--waivers", waivers) == 1
    assert list(decisions()) == [last["name"]]
    assert bootgate(*shlex.split(last["command"])[1:]) == 0
    assert gate("plain", candidate, "--waivers", waivers) == 0
    assert bootgate("promote", "results", "--baseline=plain.json") == 0
    assert waivers.read_text() == "waivers:\n"
    assert bootgate("gate", "--baseline=plain.json", f"--candidate={candidate}.json") == 0
