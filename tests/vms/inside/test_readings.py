"""What reads or sets cgroups, as far as it needs no control plane. For a node on cgroup v2.

The guard is read and never tried, so that a broken one cannot change its host.
"""

import ctypes
import os
import re
import struct
import time

import pytest

from bootgate.core import scope, starvation
from bootgate.core.converge import Condition, Seen, converge
from bootgate.inspection import snapshot
from bootgate.inspection.subject import Target
from bootgate.inspection.subjects import pod_view
from bootgate.inspection.subjects.access import Ports
from bootgate.inspection.subjects.host_share import HostShare
from bootgate.inspection.subjects.machine import Machine
from bootgate.machines import containers
from bootgate.machines.engine import cgroups
from bootgate.stress import census, processes
from bootgate.stress.limits import MEBIBYTE, Limits

pytestmark = pytest.mark.stage("standalone")
HOSTS_CAPABILITIES = 1 << 17 | 1 << 25 | 1 << 30
HARMLESS = "null zero full random urandom tty console kmsg fuse net/tun"
# The call's number is that on amd64.
BPF, PROG_QUERY, CGROUP_DEVICE = 321, 16, 6


def cgroup_of(node):
    (folder,) = containers.cgroups_of(node.machine.engine, [node.name], "memory")
    return folder


def device_programs(folder):
    """The ids of those that the kernel has attached to that very cgroup."""
    ids, opened = (ctypes.c_uint32 * 64)(), os.open(folder, os.O_RDONLY)
    asked = struct.pack("IIIIQI", opened, CGROUP_DEVICE, 0, 0, ctypes.addressof(ids), len(ids))
    query = ctypes.create_string_buffer(asked, 128)
    failed = ctypes.CDLL(None, use_errno=True).syscall(BPF, PROG_QUERY, query, len(query))
    os.close(opened)
    assert not failed, os.strerror(ctypes.get_errno())
    return set(ids) - {0}


def has_systemds_device_program(node):
    held = node.shell.run("grep -hs ^prog_id: /proc/1/fdinfo/*", check=False).stdout
    return bool(device_programs(cgroup_of(node)) & set(map(int, re.findall(r"\d+", held))))


def test_container_lacks_the_hosts_capabilities_and_devices(worker):
    for pid in (1, worker.kubelet.pid, worker.containerd.pid, "self"):
        status = worker.shell.read(f"/proc/{pid}/status").decode()
        assert not int(re.search(r"CapBnd:\s+(\w+)", status)[1], 16) & HOSTS_CAPABILITIES, pid

    devices = set(worker.shell.run("find /dev -xdev -type b -o -type c").stdout.split())

    assert {"/dev/null"} <= devices <= {f"/dev/{name}" for name in HARMLESS.split()}


def test_container_has_systemds_device_program(worker):
    told = worker.shell.run("systemctl show --property=DeviceAllow -- -.slice").stdout
    allowed = dict(re.findall(r"DeviceAllow=(\S+) (\w+)", told))

    assert {name: may for name, may in allowed.items() if "block" in name} == {"block-*": "m"}
    assert allowed["char-*"] == "m"
    assert not allowed.keys() & {"char-10", *(f"/dev/char/10:{n}" for n in (130, 236, 237))}
    assert has_systemds_device_program(worker)


def test_container_is_told_from_other_load_on_the_host(worker):
    folder, began = cgroup_of(worker), time.time()

    def look():
        taken = [each for each in starvation._readings if each.start > began]
        return Seen(bool(taken), f"{len(taken)} readings")

    converge(Condition("the host's load is read", look), timeout=5)
    assert cgroups.cpu_seconds(folder) > 0
    assert cgroups.disk_bytes(folder) > 0


def test_container_takes_limits_and_keeps_its_guard(worker):
    limits, size, own = Limits(worker), 2048 * MEBIBYTE, scope.Scope()
    try:
        with own.active():
            limits.limit_memory(size)
            limits.limit_tasks(limits.tasks() + 4096)
            assert 0 < cgroups.spare_memory(cgroup_of(worker)) < size
            assert worker.shell.read("/sys/fs/cgroup/memory.swap.max") == b"0\n"
    finally:
        not_lifted = own.close()

    assert not not_lifted
    assert limits.memory().limit > size
    assert has_systemds_device_program(worker)


def test_use_of_the_whole_node_is_read(worker):
    limits = Limits(worker)

    limits.require_controllers()

    assert 0 < limits.memory().working_set < limits.total_memory
    assert limits.tasks() > 10


def test_hosts_share_and_listeners_units_are_read(cluster, worker):
    target = Target(worker.name, worker.shell, cluster, 60)

    told = snapshot.take(target, [HostShare, Machine, Ports, *Ports.NEEDS])

    assert told[Machine].facts["cgroups"] == "cgroup2fs"
    assert told[HostShare].area.values.get("swap-accounting", "true") == "true"
    assert told[HostShare].tasks > 1000
    assert "kubelet.service" in str(told[Ports].area.sources)


def test_pods_limits_processes_and_cgroups_are_read(worker):
    resources = {"requests": {"cpu": "10m"}, "limits": {"cpu": "500m", "memory": "64Mi"}}
    patch = {"spec": {"containers": [{"name": "echo", "resources": resources}]}}
    pod = worker.static_pods.drop("echo-host.yaml", patch)
    converge(pod.answers(), pod.is_running())
    pid = int(pod.runtime.query("inspect", pod.running()[0].id)["info"]["pid"])

    limits = pod_view._cgroups(worker.shell.run(pod_view._CGROUPS, str(pid)).stdout.splitlines())
    running = {each.pid: each for each in processes.read(worker)}
    listed = worker.shell.run(census._LISTS["cgroups"], check=False).stdout.splitlines()

    assert (limits["cgroup.cpu-limit"], limits["cgroup.memory-limit"]) == ("500m", "64Mi")
    assert pod.container().read("/sys/fs/cgroup/memory.max") == f"{64 * MEBIBYTE}\n"
    assert running[pid].pod
    assert running[running[pid].parent].owner == processes.SHIMS
    assert running[worker.kubelet.pid].owner == "kubelet.service"
    assert running[pid].cgroup[1:] in listed
