"""A real record against itself with one value changed."""

import pytest
from stored_reports import RECORDED

from bootgate.inspection.behaviour import compare
from bootgate.report import files

BASELINE = files.read(RECORDED).behaviour


def changed(name, value, base=BASELINE):
    area, _, key = name.partition(".")
    copy = {role: {n: a.model_copy(deep=True) for n, a in base[role].items()} for role in base}
    for areas in copy.values():
        areas[area].values.pop(key, None)
        areas[area].values.update({} if value is None else {key: value})
        areas[area].inherited = [each for each in areas[area].inherited if each != key]
    return copy


@pytest.mark.parametrize(
    ("name", "value", "status"),
    [
        ("kubelet.cpuCFSQuota", "false", "worse"),
        ("kubelet.enableProfilingHandler", "false", "changed"),
        ("kubelet.podPidsLimit", "4096", "worse"),
        ("node.allocatable.pods", "55", "worse"),
        ("node.allocatable.pods", "58", "changed"),
        ("node.allocatable.pods", "250", "changed"),
        ("node.taint.site", "NoSchedule", "worse"),
        ("pod.rlimit.nofile.hard", "1024", "worse"),
        ("pod.cgroup.cpu-limit", "unlimited", "worse"),
        ("pod.capabilities", "CHOWN", "worse"),
        ("pod.mount.emptyDir", "noexec", "worse"),
        ("mount./tmp", "nosuid", "changed"),
        ("sysctl.vm.max_map_count", "262144", "changed"),
        ("sysctl.fs.inotify.max_user_instances", "64", "worse"),
        ("port.tcp/10250", "loopback only", "worse"),
        ("port.tcp/9100", "open", "changed"),
        ("program.iptables", None, "worse"),
        ("firewall.iptables -t raw -A PREROUTING -j DROP", "present", "changed"),
        ("host.cores", "64", "host"),
    ],
)
def test_only_a_lost_ability_or_a_halved_capacity_is_worse(name, value, status):
    (only,) = compare.differences(BASELINE, changed(name, value))
    assert (only.name, only.status, only.roles) == (name, status, ["control-plane", "worker"])


def test_a_record_equals_itself():
    assert compare.differences(BASELINE, BASELINE) == []
    assert compare.not_compared(BASELINE, BASELINE) == []


def test_a_limit_that_another_host_hands_down_is_not_the_images():
    lower = changed("pod.rlimit.nofile.hard", "1024", changed("host.cores", "64"))
    for areas in lower.values():
        areas["pod"].inherited.append("rlimit.nofile.hard")
    assert {each.status for each in compare.differences(BASELINE, lower)} == {"host"}


def test_an_area_that_can_no_longer_be_read_is_worse():
    blind = changed("kubelet.none", None)
    blind["worker"]["kubelet"].unread = "405"
    (only,) = compare.differences(BASELINE, blind)
    assert (only.name, only.status) == ("kubelet", "worse")
