"""Which of the kernel's files the guard gives a node copies of, tried on a tree of plain files."""

import re

import pytest

from bootgate.artifacts.images.derived import GUARD_FILES
from bootgate.core import process

HUGE = "sys/kernel/mm/transparent_hugepage/enabled"
MAPS, PIDS = "proc/sys/vm/max_map_count", "proc/sys/kernel/pid_max"
TRACKED, FORWARD = "proc/sys/net/netfilter/nf_conntrack_max", "proc/sys/net/ipv4/ip_forward"
CORE = "proc/sys/kernel/core_pattern"
KUBELET = "etc/systemd/system/kubelet.service"


def copied(root, files):
    """A file that is to refuse its value, as the kernel would, is given with a `!`."""
    kernel = dict.fromkeys((MAPS, PIDS, TRACKED, FORWARD), "1\n")
    kernel |= {HUGE: "always [madvise] never\n", CORE: "core\n"}
    for path, text in (kernel | {"etc/sysctl.d/a.conf": "kernel.pid_max = 9\n"} | files).items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_text(text.replace(" /", f" {root}/").replace("=/", f"={root}/"))
    (root / TRACKED).chmod(0o444)
    text = GUARD_FILES["usr/local/lib/bootgate/stand-in"].read_text()
    functions = text[text.index("take_sysctls() {") : text.index("# The image's own choice")]
    moved = re.sub(r"(?:(?<=[ |?#])/(?=etc/|usr/lib/|proc/sys/)|(?<=\\K)/)", f"{root}/", functions)
    others = 'copy_over() { echo "$1"; }; mount() { echo "$3!"; }; added() { :; }'
    script = f"set -eu; {others}\n{moved}take_sysctls"
    said = process.run(["sh", "-c", script], timeout=30).stdout
    return {line.removeprefix(f"{root}/") for line in said.splitlines()}


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ("swapoff -a\n# sysctl --system", set()),
        ("sysctl --system", {PIDS}),
        ("sysctl -w vm.max_map_count=9 vm.max_mapcount=9", {MAPS, PIDS}),
        ("sysctl net.netfilter.nf_conntrack_max=9 net.ipv4.ip_forward=1", {TRACKED, PIDS}),
        (f"echo never > /{HUGE}; echo 9 | tee /{MAPS}; cat /{PIDS}", {HUGE, MAPS}),
        (f"echo 1 > /{FORWARD}", set()),
    ],
)
@pytest.mark.parametrize("line", ["ExecStartPre=/opt/prepare", "Requires=prepare.service"])
def test_what_a_script_sets_before_the_kubelet_is_copied(tmp_path, line, script, expected):
    files = {
        KUBELET: f"{line}\nExecStart=/usr/bin/kubelet\n",
        "etc/systemd/system/prepare.service": "ExecStart=/bin/sh /opt/prepare\n",
        "opt/prepare": f"{script}\n",
    }

    assert copied(tmp_path, files) == expected


def test_a_command_in_the_unit_itself_counts(tmp_path):
    assert copied(tmp_path, {KUBELET: "ExecStartPre=/sbin/sysctl --system\n"}) == {PIDS}


@pytest.mark.parametrize(
    ("command", "setting", "expected"),
    [
        ("sysctl -w vm.max_map_count=256k", "", {f"{MAPS}!"}),
        ("sysctl --system", "vm.max_map_count = 262,144", {f"{MAPS}!"}),
        (f"sh -c 'echo \"1.5\" > /{MAPS}'", "", {f"{MAPS}!"}),
        (f"sh -c 'echo off | tee /{HUGE}'", "", {f"{HUGE}!"}),
        (f"sh -c 'echo madvise > /{HUGE}'", "", {HUGE}),
        ("sysctl --system", "vm.max_map_count = 0x40000 # for search", {MAPS}),
        ("sysctl --system", "vm.max_map_count = 9\n# vm.max_map_count = 1M", {MAPS}),
        ("sysctl -w vm.max_map_count=$MAPS kernel.core_pattern=core.%p", "", {MAPS, CORE}),
    ],
)
def test_a_value_that_the_kernel_would_refuse_is_refused(tmp_path, command, setting, expected):
    files = {KUBELET: f"ExecStartPre={command}\n", "etc/sysctl.d/a.conf": f"{setting}\n"}

    assert copied(tmp_path, files) == expected


def test_an_image_without_the_units_gets_none(tmp_path):
    assert copied(tmp_path, {}) == set()
