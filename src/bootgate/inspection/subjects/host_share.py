"""What the host handed to the node, before anything in the image could change it."""

import re
from functools import cached_property

from bootgate.inspection.behaviour.quantity import UNLIMITED
from bootgate.inspection.subject import (
    Folder,
    Reading,
    Subject,
    pairs,
)
from bootgate.inspection.subjects import mounts, permissions, sysctls
from bootgate.inspection.subjects.machine import Machine
from bootgate.report.behaviour import Area

# A container node's guard writes these ahead of the image's entrypoint. A machine has none.
FOLDER = "/run/bootgate/given"
_GIVEN = rf"""
for file in {FOLDER}/*; do
    [ -f "$file" ] && heading "${{file##*/}}" && cat "$file"
done; true
"""
_SIZES = """
cd /proc/sys && grep -sH . kernel/threads-max kernel/pid_max fs/nr_open
cd /sys/fs/cgroup && grep -sH . pids.max pids/pids.max
grep -Rqs . memory/memory.memsw.limit_in_bytes init.scope/memory.swap.max && echo swap:true; true
"""
_RLIMITS = {
    "cpu time": "cpu", "file size": "fsize", "data size": "data", "stack size": "stack",
    "core file size": "core", "resident set": "rss", "processes": "nproc", "open files": "nofile",
    "locked memory": "memlock", "address space": "as", "file locks": "locks",
    "pending signals": "sigpending", "msgqueue size": "msgqueue", "nice priority": "nice",
    "realtime priority": "rtprio", "realtime timeout": "rttime",
}  # fmt: skip
_ALL_USERS = "4294967295"


class HostShare(Subject):
    _given = Folder("given", lambda target: target.files(_GIVEN))
    _sizes = Reading("sizes.txt", _SIZES, lambda text: pairs(text, ":"))
    NEEDS = (Machine,)
    IN_BUNDLES = False

    @property
    def area(self) -> Area:
        machine = self.node[Machine]
        values = {
            "cores": machine.facts["cores"],
            "memory": f"{int(machine.facts['memory']) / 2**20:.0f}Gi",
            "tasks": str(self.tasks),
            "capabilities": self.process.get("capabilities", "all"),
        }
        # On a machine of its own, the image chooses these.
        if machine.container:
            values |= {name: machine.facts[name] for name in ("cgroups", "kernel", "users")}
            values["engine"] = machine.container
            values["swap-accounting"] = self._sizes.get("swap", "false")
        return Area(values=values)

    @property
    def tasks(self) -> int:
        """The number of which systemd gives each unit a percentage."""
        limits = (self._sizes.get(name, "") for name in ("pids.max", "pids/pids.max"))
        most = int(self._sizes["kernel/threads-max"]), int(self._sizes["kernel/pid_max"]) - 1
        return min(*most, *(int(each) for each in limits if each.isdigit()))

    @cached_property
    def process(self) -> dict[str, str]:
        status = self._given.get("/status", "")
        return confinement(status) if status else {}

    @cached_property
    def mounts(self) -> list[mounts.Mount]:
        return mounts.parse(self._given.get("/mountinfo", "").strip())

    @cached_property
    def sysctls(self) -> dict[str, str]:
        return sysctls.parse(self._given.get("/sysctls", ""))

    @property
    def rlimits(self) -> dict[str, str]:
        # The kernel sizes these two by the machine's memory.
        half = str(int(self._sizes["kernel/threads-max"]) // 2)
        sized = {
            f"rlimit.{n}.{which}": half
            for n in ("nproc", "sigpending")
            for which in ("soft", "hard")
        }
        return rlimits(self._given.get("/limits", "")) or sized

    @property
    def may_raise_limits(self) -> bool:
        is_root = self.node[Machine].facts["users"] == _ALL_USERS
        return is_root and "SYS_RESOURCE" in self.process.get("capabilities", "")

    @property
    def rlimit_ceilings(self) -> dict[str, str]:
        given = rlimits(self._given.get("/limits", ""))
        if self.may_raise_limits:
            most = self._sizes["fs/nr_open"]
            return {name: most if "nofile" in name else UNLIMITED for name in given}
        return {name: given[name.replace(".soft", ".hard")] for name in given}


def rlimits(limits: str) -> dict[str, str]:
    """Of /proc/PID/limits."""
    rows = (re.split(r"\s{2,}", line.removeprefix("Max ")) for line in limits.splitlines())
    return {
        f"rlimit.{_RLIMITS[row[0]]}.{which}": value
        for row in rows
        if row[0] in _RLIMITS
        for which, value in zip(("soft", "hard"), row[1:], strict=False)
    }


def confinement(status: str) -> dict[str, str]:
    """Of /proc/PID/status."""
    fields = {key: value.strip() for key, value in pairs(status, ":").items()}
    return {
        "capabilities": permissions.capabilities(int(fields["CapBnd"], 16)),
        "seccomp": "unconfined" if fields.get("Seccomp", "0") == "0" else "filtered",
        "may-gain-privileges": "false" if fields.get("NoNewPrivs") == "1" else "true",
        "umask": fields.get("Umask", ""),
    }
