"""Give a node little memory, few tasks and a small disk, and have its kubelet know it."""

import re
from contextlib import suppress

import yaml

from bootgate import faults
from bootgate.cluster.model import Cluster
from bootgate.core import events, scope
from bootgate.core.converge import Condition, NotConverged, Seen, converge
from bootgate.inspection.behaviour.quantity import amount
from bootgate.inspection.subjects.files import KUBELET_CONFIG
from bootgate.kube.manifests import Object
from bootgate.stress import thresholds
from bootgate.stress.limits import MEBIBYTE, Limits
from bootgate.stress.thresholds import DISK, MEMORY, PIDS
from bootgate.workloads.abilities import CannotTell
from bootgate.workloads.node import Node
from bootgate.workloads.scheduled import ApiPod

# The probe takes no more than this either.
_MOST_MEMORY = 4096 * MEBIBYTE
# What pods can take before the kubelet minds, and the least that it must then have left to act in.
_ROOM, _LEAST_THRESHOLD = 192 * MEBIBYTE, 64 * MEBIBYTE
_LEFT_TO_THE_SYSTEM = 512 * MEBIBYTE
# systemd gives each unit and each container 15% of it.
_TASKS = 8192
_MOST_COPIED = 256 * MEBIBYTE
# What a pod can write before the kubelet minds, and the most that is ever written.
FILE, _MOST_WRITTEN = 48 * MEBIBYTE, 768 * MEBIBYTE
_VIEWS = "/run/bootgate-small"
# The shell stays in the folder that is covered. The kubelet makes its pods' folders anew.
_COVER = """cd "$1" && mount -t tmpfs -o "size=$2,mode=$(stat -c %a .)" bootgate-small "$1" &&
    find . -mindepth 1 -maxdepth 1 ! -name pods -exec cp -ax -t "$1" {} +"""
_UNCOVER = """! findmnt -n -o SOURCE -M "$1" | grep -q bootgate-small || umount --lazy "$1" """


class SmallNode:
    """CannotTell, and no harm, where a limit cannot be set."""

    def __init__(self, cluster: Cluster, node: Node, kubelet_root: str) -> None:
        if "own-machines" not in cluster.features:
            raise CannotTell(f"{node} is no container or virtual machine of bootgate's")
        self.cluster, self.node, self.limits = cluster, node, Limits(node)
        self.root = node.shell.run('realpath "$1"', kubelet_root).stdout.strip()
        # Those that have their volumes on the small file system.
        self.pods: list[ApiPod] = []
        self.limits.require_controllers()
        # Those that the kubelet runs with.
        self.config = self._config()
        self.pods_cgroup = self._pods_cgroup()
        self.memory = self.limits.total_memory
        # Reservations have to fit at the kubelet's start. Only `resize_disk` makes it small.
        self._disk = self.disk()[0]
        state = node.shell.run('du -sxB1 --exclude=pods "$1"', self.root, check=False).stdout
        if int(state.split()[0]) > _MOST_COPIED:
            raise CannotTell(f"{self.root} holds too much to be moved to a small file system")

    def disk(self) -> tuple[int, int]:
        """The size of the kubelet's file system, and what is free of it."""
        told = self.node.shell.run('stat -f -c "%S %b %a" "$1"', self.root).stdout
        block, size, free = map(int, told.split())
        return block * size, block * free

    def disk_to_fill(self) -> float:
        """Soft thresholds and a minimum to reclaim add to it. 0 if that is too much."""
        size = thresholds.capacity_for(self.config, DISK, FILE)
        fill = size - thresholds.acting(self.config, DISK).of(size) + FILE
        return fill if fill <= _MOST_WRITTEN else 0

    def resize_disk(self, size: int) -> None:
        def resize(to: int) -> None:
            self.node.shell.run('mount -o "remount,size=$2" "$1"', self.root, str(to))

        scope.defer(lambda: resize(self._disk))
        resize(size)
        if abs(self.disk()[0] - size) > MEBIBYTE:
            raise CannotTell(f"{self.root} did not become a file system of {size} bytes")

    def show(self, path: str, content: str) -> str:
        """Put a file over one of /proc, which tells of the host. Gives that file."""
        view, shell = f"{_VIEWS}/{path.rpartition('/')[2]}", self.node.shell
        shell.write(view, content)
        scope.defer(lambda: shell.run('[ ! "$1" -ef "$2" ] || umount -l "$2"; rm "$1"', view, path))
        if not (done := shell.run('mount --bind "$1" "$2"', view, path, check=False)).ok:
            raise CannotTell(f"the kubelet cannot be shown the node's own {path}: {done.stderr}")
        return view

    def restart_kubelet(self, memory: int) -> None:
        faults.restart_unit(self.node.kubelet)

        def look() -> Seen:
            told = self.cluster.api.get("Node", self.node.name)["status"]["capacity"]["memory"]
            return Seen(amount(told) == memory, told)

        wants = f"{self.node} reports {memory // MEBIBYTE} MiB of memory"
        answers = Condition("its kubelet answers", lambda: Seen(bool(self._config()), "it does"))
        converge(Condition(wants, look), answers)

    def shrink(self) -> None:
        """Until the scope ends."""
        node, shell, self.memory = self.node, self.node.shell, self._memory_size()
        scope.defer(lambda: self.restart_kubelet(self.limits.total_memory))
        faults.Fault(f"limit to {self.memory // MEBIBYTE} MiB of memory", node.name, lambda: None)
        self.limits.limit_memory(self.memory)
        self.limits.limit_tasks(_TASKS + self.limits.tasks())
        meminfo = (shell.read("/proc/meminfo") or b"").decode()
        self.show("/proc/meminfo", _with_total(meminfo, self.memory))
        file = yaml.safe_load(shell.read(KUBELET_CONFIG) or b"{}")
        supply = not thresholds.acting(self.config, PIDS)
        edited = thresholds.as_on_a_machine(file, supply_pids=supply)
        faults.change_file(node, KUBELET_CONFIG, yaml.safe_dump(edited).encode())
        events.record(
            "added",
            "for the tests of pressure: limits on a worker, a tmpfs for its kubelet, the default "
            "eviction thresholds under the image's own, and one for process ids if it has none",
        )
        self.pods.clear()
        scope.defer(self._uncover)
        node.kubelet.keep_stopped()
        shell.run(_COVER, self.root, str(self._disk))
        self.restart_kubelet(self.memory)
        self.config = self._config()

        def look() -> Seen:
            limit = self.limits.memory(self.pods_cgroup).limit
            return Seen(limit <= self.memory, f"{limit} bytes")

        converge(Condition(f"the pods of {node} have no more memory than the node", look))

    def _uncover(self) -> None:
        # Their volumes go with the file system. What the kubelet has not ended, it ends later.
        with suppress(NotConverged):
            for pod in self.pods:
                pod.remove()
            if self.pods:
                converge(*(self.cluster.status(pod).is_absent() for pod in self.pods), timeout=30)
        self.node.kubelet.keep_stopped()
        self.node.shell.run(_UNCOVER, self.root)

    def _config(self) -> Object:
        config: Object = self.cluster.api.ask_kubelet(self.node.name, "configz")["kubeletconfig"]
        return config

    def _pods_cgroup(self) -> str:
        script = r"""find "$1" -maxdepth 3 -type d -regex '.*kubepods\(\.slice\)?'"""
        found = self.node.shell.run(script, self.limits.memory_root, check=False).stdout.split()
        if not found:
            raise CannotTell("the kubelet keeps its pods in no cgroup that could be given a limit")
        return max(found, key=lambda each: self.limits.memory(each).working_set)

    def _memory_size(self) -> int:
        """Enough for what it runs, reserves and has promised, and little more."""
        limits = self.limits
        capacity = self.cluster.api.get("Node", self.node.name)["status"]["capacity"]
        huge = sum(amount(size) or 0 for name, size in capacity.items() if "hugepages" in name)
        pods = max(limits.memory(self.pods_cgroup).working_set, self._requested())
        withheld = thresholds.reserved(self.config, "memory") + huge
        # What is on a tmpfs is in memory.
        used = max(limits.memory().working_set, withheld + pods) + _ROOM + self.disk_to_fill()
        size = thresholds.capacity_for(self.config, MEMORY, used)
        if share := thresholds.acting(self.config, MEMORY).share:
            size = max(size, int(min(_LEAST_THRESHOLD / share, _MOST_MEMORY)))
        if size > min(_MOST_MEMORY, limits.total_memory - _LEFT_TO_THE_SYSTEM):
            raise CannotTell(f"the node needs {size // MEBIBYTE} MiB, which is too much to fill")
        return size // MEBIBYTE * MEBIBYTE

    def _requested(self) -> float:
        """A kubelet that starts with less rejects the pods that it already runs."""
        pods = self.cluster.api.items("Pod", fields=f"spec.nodeName={self.node.name}")
        kinds = "containers", "initContainers"
        containers = [each for pod in pods for kind in kinds for each in pod["spec"].get(kind, [])]
        requests = (each.get("resources", {}).get("requests", {}) for each in containers)
        return sum(amount(each.get("memory")) or 0 for each in requests)


def _with_total(meminfo: str, size: int) -> str:
    """All of it is free. On cgroup v2, an older kubelet takes the rest for a machine's use."""
    return re.sub(r"(?m)^(Mem\w+: *)\d+", rf"\g<1>{size // 1024}", meminfo)
