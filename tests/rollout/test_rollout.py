import json
import sys
from pathlib import Path

import pytest
from stored_reports import bootgate

from bootgate.artifacts.images import archives, layers, packaged_pods, releases
from bootgate.config.profile.options import ClusterOptions
from bootgate.core import process, starvation
from bootgate.core.converge import Starved
from bootgate.core.errors import ClusterError
from bootgate.rollout.plan import Plan
from bootgate.rollout.traffic import Tally, Traffic

# Each passes on a cluster of its own.
BESIDE_OLD_NODES = Path(__file__).with_name("beside-old-nodes")


@pytest.fixture(autouse=True)
def _elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_control_planes_go_first_and_the_way_back_last():
    steps = list(map(str, Plan(ClusterOptions("kubeadm-ha-flannel"), "1.33", "1.34").steps()))
    assert steps[2:5] == ["join-control-plane", "drain-control-plane", "remove-control-plane"]
    assert steps.index("remove-control-plane3") < steps.index("update-add-ons")
    assert steps[-5:] == ["join-worker", "drain-worker", "remove-worker", "leftovers", "join-old"]


def test_the_new_image_has_no_part_in_the_first_two_steps():
    steps = Plan(ClusterOptions(), "1.33", "1.34").steps()
    assert [str(step) for step in steps if not step.tries_new_image] == ["start", "rehearse-worker"]


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        (["--from=1.32", "--to=1.34"], "within one minor version"),
        (["--from=1.34", "--to=1.33"], "must not be newer than the API server"),
        (["--from=", "--to=1.34"], "--from"),
        (["--from=1.34", "--to=1.34", "--no-drain"], "--no-drain"),
        (["--from=1.34", "--to=1.34", "--image=node"], "--from and --to"),
    ],
)
def test_bad_input_is_refused_before_any_boot(flags, said, capsys):
    assert bootgate("rollout", *flags) == 2
    assert said in capsys.readouterr().err


@pytest.mark.parametrize(
    ("tally", "rehearsed", "said"),
    [
        (Tally("a", "DNS", 100, 8, 9), 0, None),
        (Tally("a", "DNS", 100, 12, 14), 8, None),
        (Tally("a", "DNS", 100, 12, 14), 0, "for 14 s"),
        (Tally("a", "the denied port of b", 40, 40, 50), 0, None),
        (Tally("a", "the denied port of b", 40, 39, 25), 99, "got through"),
    ],
)
def test_a_usual_gap_is_allowed_and_a_lapsed_denial_never(tally, rehearsed, said):
    traffic = Traffic(None)
    traffic.judge([Tally("a", "DNS", 100, 1, rehearsed)], rehearsal=True)
    if said:
        with pytest.raises(ClusterError, match=said):
            traffic.judge([tally])
    else:
        assert traffic.judge([tally]) is None


@pytest.mark.parametrize(("gap", "sure"), [(60, False), (90, True)])
def test_a_rehearsal_on_a_saturated_host_excuses_no_later_gap(monkeypatch, gap, sure):
    traffic = Traffic(None)
    monkeypatch.setattr(starvation, "saturated_seconds", lambda since: 45)
    traffic.judge([Tally("a", "DNS", 100, 40, 40)], rehearsal=True)
    monkeypatch.setattr(starvation, "saturated_seconds", lambda since: 0)

    traffic.judge([Tally("a", "DNS", 100, 9, 9)])
    with pytest.raises(ClusterError, match=f"for {gap} s") as caught:
        traffic.judge([Tally("a", "DNS", 100, gap, gap)])
    assert isinstance(caught.value, Starved) != sure


def rollout(*flags):
    argv = [sys.executable, "-m", "bootgate", "rollout", *flags]
    done = process.run(argv, timeout=1800, check=False)
    return done.code, json.loads(Path("results/report.json").read_text())


def built(name, script, *flags):
    Path("setup.sh").write_text(script)
    tag = f"localhost/bootgate/test:{name}"
    build = ["image", "build", "--setup=setup.sh", f"--tag={tag}", *flags]
    process.run([sys.executable, "-m", "bootgate", *build], timeout=1800)
    return tag


def one_node():
    Path("one.yaml").write_text("provider: kubeadm\ncni: flannel\nworkers: 0\n")
    return "--profile=one.yaml"


def large_kube_proxy():
    pods = packaged_pods.control_plane(releases.choose("1.34.3", releases.in_packages(), "here"))
    proxy = next(each for each in pods if "kube-proxy" in each.ref)
    (member,) = archives.members(proxy.archive)
    parts = []
    for number, layer in enumerate(archives.layers_of(member)):
        parts.append(Path(f"layer{number}"))
        parts[-1].write_bytes(layer.read())
    parts.append(layers.write(Path("padding"), {"padding": bytes(65 << 20)}))
    archive = Path("proxy.tar").absolute()
    archives.assemble(archive, [proxy.ref], parts, member.arch, ["/usr/local/bin/kube-proxy"])
    return proxy.ref, archive


@pytest.mark.real
@pytest.mark.long
def test_an_image_of_more_than_64_mib_is_handed_to_the_old_nodes():
    """As kindest/node does, the new image keeps kube-proxy's layers, and has containerd 2."""
    ref, archive = large_kube_proxy()
    script = """cd /etc/systemd/system && mkdir -p containerd.service.d
        printf '[Service]\\nExecStartPost=ctr -n k8s.io images import --local /proxy.tar\\n' \\
            >containerd.service.d/proxy.conf"""
    flags = "--kubernetes=1.34.3", "--containerd=2.2.0", f"--node-file={archive}:/proxy.tar"

    code, report = rollout("--from=1.33.4", f"--to={built('large', script, *flags)}", one_node())

    assert code == 0, report["reason"]
    assert any(f"{ref} (copied from a node)" in each for each in report["added"])


@pytest.mark.real
@pytest.mark.long
def test_an_upgrade_in_place_may_remove_what_the_old_tar_needs():
    script = """mkdir /usr/lib/old-release && mv /usr/bin/tar /usr/lib/old-release/
        printf '#!/bin/sh\\nexec /usr/lib/old-release/tar "$@"\\n' >/usr/bin/tar
        chmod 755 /usr/bin/tar"""
    old = built("old-tar", script, "--kubernetes=1.34.3")

    code, report = rollout(
        f"--from={old}", "--to=1.34.3", "--strategy=in-place", "--no-drain", one_node()
    )

    assert code == 0, report["reason"]


@pytest.mark.real
@pytest.mark.long
def test_an_old_image_that_fails_alone_gives_no_verdict_on_the_new_one():
    old = built("broken", "echo KUBELET_EXTRA_ARGS=--no-such-flag >/etc/default/kubelet")

    code, report = rollout(f"--from={old}", "--to=1.34.3", one_node())

    assert code == 3
    assert "before the new image took part" in report["reason"]


@pytest.mark.real
@pytest.mark.long
@pytest.mark.parametrize("strategy", ["replace", "in-place"])
def test_one_release_follows_another(strategy):
    code, report = rollout("--from=1.33.4", "--to=1.34.3", f"--strategy={strategy}")
    assert code == 0, report["reason"]
    assert all(step["requests"] for step in report["rollout"][1:])


@pytest.mark.real
@pytest.mark.long
@pytest.mark.parametrize(
    ("script", "cause"), [("smaller-mtu", "mtu-mismatch"), ("etcd-peers-closed", "firewall-drops")]
)
def test_an_image_that_fails_only_beside_old_nodes_is_named(script, cause):
    tag = built(script, (BESIDE_OLD_NODES / f"{script}.sh").read_text())
    code, report = rollout("--from=1.34.3", f"--to={tag}")
    assert (code, report["findings"][0]["id"]) == (1, cause)
    assert "at the step join-control-plane" in report["reason"]


@pytest.mark.real
@pytest.mark.long
def test_a_kubelet_that_restarts_every_container_is_noticed():
    """kubernetes#129385"""
    code, report = rollout("--from=1.30.3", "--to=1.31.4", "--strategy=in-place", "--no-drain")
    assert code == 1
    assert "was restarted, though it was not drained" in report["reason"]
