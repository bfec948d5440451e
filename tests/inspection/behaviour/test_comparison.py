"""Real records against each other, and against themselves with one value changed."""

import pytest
from stored_reports import RECORDED, recorded

from bootgate.inspection import compare
from bootgate.inspection.behaviour.areas import AREAS
from bootgate.report import files

OLD = files.read(RECORDED)
NEWER = {"kubelet": "v1.35.0"}
MIRROR_FOLDERS = "/etc/containerd/certs.d:/etc/docker/certs.d"


PLAIN = recorded("plain")


def changed(values, base=PLAIN, **components):
    report = base.model_copy(deep=True)
    report.components |= components
    for name, value in values.items():
        area, _, key = name.partition(".")
        for areas in report.behaviour.values():
            areas[area].values.pop(key, None)
            areas[area].values |= {} if value is None else {key: value}
    return report


def blocking(baseline, candidate):
    """The names that need acceptance, by their likeliest cause."""
    found, by_cause = compare.between(baseline, candidate), {}
    assert not found.gaps
    for each in filter(lambda each: each.needs_acceptance, found.differences):
        by_cause.setdefault(each.causes[0].name if each.causes else None, set()).add(each.name)
    return by_cause


@pytest.mark.parametrize("area", [name for name in AREAS if name not in ("host", "program")])
def test_a_value_that_nobody_thought_of_blocks(area):
    more = changed({f"{area}.unheard-of": "1"})

    assert blocking(PLAIN, more)
    assert blocking(more, PLAIN)


@pytest.mark.parametrize(
    ("name", "value", "status"),
    [
        ("kubelet.enableProfilingHandler", "false", "worse"),
        ("kubelet.rotateCertificates", None, "worse"),
        ("kubelet.readOnlyPort", "10255", "changed"),
        ("kubelet.maxPods", "109", "worse"),
        ("kubelet.maxPods", "200", "gain"),
        ("kubelet.maxPods", "500", "changed"),
        ("pod.rlimit.nofile.hard", "1048576", "gain"),
        ("pod.rlimit.nofile.hard", "1073741816", "changed"),
        ("pod.cgroup.cpu-limit", "unlimited", "changed"),
        ("pod.capabilities", "CHOWN", "worse"),
        ("service.kubelet.service.LimitNOFILE", "1048576", "gain"),
        ("service.kubelet.service.LimitNOFILE", "65536", "changed"),
        ("sysctl.vm.max_map_count", "262144", "gain"),
        ("sysctl.user.max_user_namespaces", "99999", "changed"),
        ("sysctl.net.ipv4.ip_local_port_range", "1024 65535", "changed"),
        ("port.tcp/9100", "open", "worse"),
        ("program.mount.nfs", "present", "gain"),
        ("program.iptables", None, "worse"),
        ("mode./opt/cni/bin/macvlan", "root:root 0755", "gain"),
        ("mode./opt/cni/bin/macvlan", "root:root 0777", "changed"),
        ("host.cores", "64", "host"),
    ],
)
def test_only_a_plain_gain_passes(name, value, status):
    (only,) = compare.between(PLAIN, changed({name: value})).differences

    assert (only.name, only.status) == (name, status)


@pytest.mark.parametrize("base", [OLD, PLAIN], ids=["stored", "current"])
def test_what_is_false_equals_what_is_left_out(base):
    listed = changed({"kubelet.runOnce": "false", "runtime.cri.new_limit": "0"}, base)

    assert not compare.between(base, listed).differences
    assert not compare.between(listed, base).differences


@pytest.mark.parametrize(
    ("name", "value", "passes"),
    [
        ("kubelet.newPeriod", "10s", True),
        ("kubelet.enableNewHandler", "true", False),
        ("kubelet.failCgroupV1", "true", False),
        ("kubelet.cpuCFSQuota", None, False),
        ("kubelet.kubeAPIQPS", "5", False),
        ("runtime.cri.new_period", "10s", False),
    ],
)
def test_new_kubernetes_excuses_only_its_own_defaults_that_take_nothing_away(name, value, passes):
    assert (not blocking(PLAIN, changed({name: value}, **NEWER))) == passes


def test_a_new_release_does_not_excuse_what_the_image_sets():
    candidate = changed({"kubelet.kubeReserved.cpu": "1"}, **NEWER)
    for areas in candidate.behaviour.values():
        areas["kubelet"].sources["kubeReserved.cpu"] = ["/etc/kubelet.d/10.conf"]

    assert blocking(PLAIN, candidate) == {"/etc/kubelet.d/10.conf": {"kubelet.kubeReserved.cpu"}}


@pytest.mark.parametrize(
    ("was", "now", "passes"),
    [
        ("true", None, True),
        ("true", "true", True),
        ("false", None, False),
        ("false", "false", False),
    ],
    ids=["graduated and gone", "on by default", "alpha and gone", "no longer asked for"],
)
def test_a_feature_gate_that_is_no_longer_set(was, now, passes):
    baseline, candidate = changed({"kubelet.featureGates.Some": "true"}), changed({}, **NEWER)
    for report, default in ((baseline, was), (candidate, now)):
        for areas in report.behaviour.values():
            areas["kubelet"].defaults |= {"featureGates.Some": default} if default else {}

    assert (not blocking(baseline, candidate)) == passes


@pytest.mark.parametrize(("release", "passes"), [("2.3.1", True), ("2.2.1", False)])
def test_mirror_folders_that_containerd_fills_in_as_it_starts(release, passes):
    baseline = changed(
        {"runtime.cri.registry.config_path": MIRROR_FOLDERS}, OLD, containerd="2.2.0"
    )

    assert (not blocking(baseline, changed({}, OLD, containerd=release))) == passes


def test_an_area_that_can_no_longer_be_read_blocks_and_is_a_gap():
    blind = changed({})
    blind.behaviour["control-plane"]["kubelet"].unread = "405"

    found = compare.between(PLAIN, blind)
    assert [each.name for each in found.differences if each.needs_acceptance] == ["kubelet"]
    assert [gap.side for gap in found.gaps] == ["candidate"]
    assert [gap.side for gap in compare.between(blind, PLAIN).gaps] == ["baseline"]


def test_records_with_no_values_are_not_compared():
    empty = PLAIN.model_copy(update={"behaviour": {"worker": {}}})

    assert {gap.side for gap in compare.between(empty, empty).gaps} == {"baseline", "candidate"}


def test_a_baseline_that_lacks_areas_is_not_compared():
    gaps = compare.between(OLD, PLAIN).gaps

    assert any(gap.side == "baseline" and "account" in gap.why for gap in gaps)


@pytest.mark.parametrize("name", ["harmless", "1.34.0", "other-host"])
def test_real_runs_that_must_pass(name):
    assert not blocking(recorded(name), PLAIN)
    assert not blocking(PLAIN, recorded(name))


def test_real_losses_on_another_host():
    names = set().union(*blocking(PLAIN, recorded("other-host-losses")).values())

    assert names >= {
        "pod.rlimit.nofile.hard",
        "daemon.kubelet.TasksMax",
        "pod.seccomp",
        "mount./var/tmp",
    }


def test_real_upgrades_are_one_decision():
    assert set(blocking(recorded("1.33.4"), PLAIN)) <= {"Kubernetes"}
    assert set(blocking(PLAIN, recorded("containerd-2"))) <= {"containerd"}


def test_real_defects_have_their_causes():
    exposed, moved = (blocking(PLAIN, recorded(name)) for name in ("exposed", "kubelet-flags"))

    assert exposed["/etc/default/kubelet"] >= {"access.kubelet.from-outside", "port.tcp/10255"}
    assert "account.builder.password" in exposed["/etc/passwd"]
    assert exposed["/etc/sudoers.d/builder"] == {"sudo.builder"}
    assert "port.tcp/22" in exposed["ssh.service"]
    assert moved.keys() == {"/etc/default/kubelet"}
    assert moved["/etc/default/kubelet"] >= {"kubelet.rotateCertificates", "flag.kubelet.root-dir"}


def test_a_flag_that_bootgate_gives_is_not_the_images_change():
    assert not blocking(PLAIN, changed({"flag.kube-scheduler.leader-elect": "false"}))
    assert not blocking(PLAIN, changed({"flag.kube-apiserver.etcd-healthcheck-timeout": "14s"}))
    assert blocking(PLAIN, changed({"flag.kube-scheduler.bind-address": "0.0.0.0"}))
    assert blocking(PLAIN, changed({"flag.kube-scheduler.leader-elect-lease-duration": "2s"}))


def test_etcd_without_fsync_is_ours_only_in_a_container():
    unsynced, machine = {"flag.etcd.unsafe-no-fsync": "true"}, changed({"host.engine": None})
    assert not blocking(PLAIN, changed(unsynced))
    assert blocking(machine, changed(unsynced, machine))


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("kernel.pid_max", "9999999"),
        ("vm.max_map_count", "4294967296"),
        ("fs.inotify.max_user_watches", "512k"),
        ("fs.file-max", "unlimited"),
    ],
)
def test_a_limit_that_the_kernel_would_refuse_is_no_gain(name, value):
    assert blocking(PLAIN, changed({f"sysctl.{name}": value}))


def test_a_key_that_is_added_in_a_match_block_blocks():
    keys = "ssh.match (digest 1).authorizedkeysfile.keys"

    assert blocking(changed({keys: "none"}), changed({keys: "1 (digest 3)"}))
