"""The user's hosts, against a real sshd on a node that is in no cluster."""

import json
import socket
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest
from ssh_lab import new_key, ssh_lab

from bootgate import faults
from bootgate.cluster import lifecycle, record
from bootgate.config.profile.options import ClusterOptions
from bootgate.core import process, scope
from bootgate.core.converge import patience
from bootgate.core.errors import HostError, UsageError

pytestmark = pytest.mark.real
OWNER = "/var/lib/bootgate/owner"


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    with ssh_lab(tmp_path_factory.mktemp("lab"), 1) as lab:
        yield lab


def ahead_of(lab, folder, settings):
    """The lab's ssh configuration, with settings that win over its own."""
    (folder / "config").write_text(f"{settings}\n{lab.ssh_config.read_text()}")
    return folder / "config"


def run(profile, out, wrapper=()):
    command = [sys.executable, "-m", "bootgate", "run", "--profile", profile, "--out", out]
    return process.run([*wrapper, *command], timeout=120, check=False)


@contextmanager
def taken(profile, **options):
    """The hosts are marked and set up, and no Kubernetes is started."""
    with lifecycle.new(ClusterOptions(str(profile), **options)) as cluster:
        cluster.group.start(cluster.images)
        yield cluster


def refusal(profile, kind, **options):
    with pytest.raises(kind) as refused, taken(profile, **options):
        pass
    return str(refused.value)


def is_marked(lab):
    return lab.run("node1", 'test -e "$1"', OWNER, check=False).ok


@pytest.mark.parametrize("listens", [False, True], ids=["closed", "silent"])
def test_unreachable_host_is_named(lab, tmp_path, listens):
    with socket.socket() as server, patience(scale=0.25):
        server.bind(("127.0.0.1", 0))
        if listens:
            server.listen()
        target = f"127.0.0.1:{server.getsockname()[1]}"

        said = refusal(lab.profile(tmp_path, target), HostError)

    assert f"{target} is unreachable over SSH" in said or f"{target} did not answer" in said


def test_refused_key_exits_3_with_its_cause(lab, tmp_path):
    done = run(lab.profile(tmp_path, "nobody@node1"), tmp_path / "out")

    report = json.loads((tmp_path / "out/report.json").read_text())
    assert (done.code, report["verdict"]) == (3, "error")
    assert "nobody@node1 refused the key" in report["reason"]


@pytest.mark.parametrize("checking", ["no", "accept-new"])
def test_changed_host_key_is_refused_whatever_the_configuration(lab, tmp_path, checking):
    (tmp_path / "known").write_text(f"{lab.addresses['node1']} {new_key(tmp_path / 'other')}\n")
    settings = f"UserKnownHostsFile {tmp_path / 'known'}\nStrictHostKeyChecking {checking}"
    profile = lab.profile(tmp_path, "node1", ssh_config=ahead_of(lab, tmp_path, settings))

    assert "the host key of node1 has changed" in refusal(profile, HostError)


def test_unknown_host_key_is_refused(lab, tmp_path):
    config = ahead_of(lab, tmp_path, f"UserKnownHostsFile {tmp_path / 'none'}")

    said = refusal(lab.profile(tmp_path, "node1", ssh_config=config), HostError)

    assert "the host key of node1 is not known" in said


def test_missing_sudo_is_named(lab, tmp_path):
    said = refusal(lab.profile(tmp_path, "guest@node1"), HostError)

    assert "guest@node1 needs root, or sudo" in said
    assert not is_marked(lab)


def test_member_of_a_cluster_is_left_alone(lab, tmp_path):
    lab.run("node1", "echo theirs > /etc/kubernetes/kubelet.conf")
    try:
        said = refusal(lab.profile(tmp_path, "node1"), UsageError)
        assert lab.run("node1", "cat /etc/kubernetes/kubelet.conf").stdout == "theirs\n"
    finally:
        lab.run("node1", "rm /etc/kubernetes/kubelet.conf")

    assert "node1 already belongs to a cluster" in said
    assert not is_marked(lab)


def test_machine_that_bootgate_runs_on_is_left_alone(lab, tmp_path):
    namespace = lab.run("node1", "readlink /proc/1/ns/net").stdout.strip()
    inside = next(filter(None, (joins(p, namespace) for p in Path("/proc").glob("[0-9]*"))), None)
    if not inside:
        pytest.skip("only root on the engine's own host can enter a container's network")
    direct = ahead_of(lab, tmp_path, "ProxyCommand none")

    done = run(lab.profile(tmp_path, "node1", ssh_config=direct), tmp_path / "out", inside)

    assert done.code == 2
    assert "node1 is the machine that bootgate runs on" in done.stderr
    assert not is_marked(lab)


def joins(process_folder, namespace):
    try:
        found = str((process_folder / "ns/net").readlink()) == namespace
    except OSError:
        return None
    return ["nsenter", f"--net={process_folder}/ns/net", "--"] if found else None


def test_host_is_marked_changed_and_put_back(lab, tmp_path):
    (tmp_path / "file").write_text("new\n")
    (tmp_path / "setup").write_text("cp /etc/issue /opt/cni/bin/seen\r\nrm /opt/cni/bin/bridge\r\n")
    files = tuple(f"{tmp_path / 'file'}:{to}" for to in ("/etc/issue", "/etc/it's new"))
    state = "cat /etc/issue; ls /etc /opt /opt/cni/bin /etc/cni/net.d /var/lib/bootgate"
    before, profile = lab.run("node1", state).stdout, lab.profile(tmp_path, "node1")

    with taken(profile, node_files=files, node_setup=tmp_path / "setup") as cluster:
        node = cluster.control_plane
        assert (node.name, node.address) == (lab.containers["node1"], lab.addresses["node1"])
        assert (cluster.version, cluster.image.removed_plugins) == (
            lab.image.kubernetes,
            ["bridge"],
        )
        assert (
            node.file("/opt/cni/bin/seen").content == node.shell.read("/etc/it's new") == b"new\n"
        )
        assert f"is in use by bootgate's cluster {cluster.name}" in refusal(profile, UsageError)
        assert is_marked(lab)

    assert lab.run("node1", state).stdout == before
    assert cluster.name not in record.names()


def test_failed_set_up_is_shown_and_the_host_is_freed(lab, tmp_path):
    (tmp_path / "setup").write_text("echo no such package; exit 7")

    said = refusal(lab.profile(tmp_path, "root@node1"), UsageError, node_setup=tmp_path / "setup")

    assert "exited 7 on root@node1" in said
    assert "no such package" in said
    assert not is_marked(lab)


def test_host_that_lost_its_mark_is_not_touched_again(lab, tmp_path):
    with taken(lab.profile(tmp_path, "node1")) as cluster:
        lab.run("node1", 'echo another > "$1"; touch /etc/kubernetes/theirs', OWNER)

        with pytest.raises(HostError, match="no longer has the mark"):
            cluster.control_plane.shell.run("rm /etc/kubernetes/theirs")

    lab.run("node1", "test -e /etc/kubernetes/theirs && sh /var/lib/bootgate/keeper reset")
    assert not is_marked(lab)


def test_all_commands_share_one_connection_through_a_jump_host(lab, tmp_path):
    behind = (
        "Host behind\n  HostName 127.0.0.1\n  ProxyJump node1\n  User root\n"
        f"  HostKeyAlias {lab.addresses['node1']}\nHost *"
    )
    profile = lab.profile(tmp_path, "behind", ssh_config=ahead_of(lab, tmp_path, behind))
    logins = "journalctl --sync; journalctl --unit ssh | grep -c 'Accepted .* root from 127.0.0.1'"

    with taken(profile) as cluster:
        assert cluster.control_plane.address == lab.addresses["node1"]
        assert cluster.control_plane.user().name == "root"

    assert lab.run("node1", logins).stdout == "1\n"


@pytest.mark.long
@pytest.mark.parametrize("how", ["clean", "power-cut"])
def test_host_comes_back_from_a_reboot(lab, tmp_path, how):
    with taken(lab.profile(tmp_path, "node1")) as cluster, scope.Scope().active():
        node = cluster.control_plane
        node.shell.write("/run/before", "")

        faults.reboot(cluster, [node], how)

        assert node.shell.read("/run/before") is None
