"""The machine itself: whether it answers, its disks, its clock and its identity."""

from collections.abc import Iterator

from bootgate.inspection.diagnosis import origins
from bootgate.inspection.diagnosis.case import Case
from bootgate.inspection.rule import Observation, cause, define, node_rule, rule, suspect
from bootgate.inspection.snapshot import Snapshot
from bootgate.inspection.subjects.files import Files
from bootgate.inspection.subjects.kubelet import Kubelet
from bootgate.inspection.subjects.machine import Machine
from bootgate.inspection.subjects.mounts import Mounts
from bootgate.inspection.subjects.sysctls import Sysctls
from bootgate.inspection.subjects.units import SWAPOFF, Units

define("""
disk-does-not-boot, machine 5: A virtual machine never got as far as a login. Its console is quoted.
    Fix: Fix what its serial console shows, or set vm.firmware.
node-unreachable, machine 10: The node takes no commands. For a container or a virtual machine, the
    end of its console log is shown.
    Fix: Start the node; if it ends again, read its console log.
disk-full, machine 15: A file system that Kubernetes writes to has no space or no inodes left.
    Fix: Free space or inodes there, or give the node a larger disk.
clock-wrong, machine 25: The node's clock is more than two minutes off.
    Fix: Set the clock, and enable time synchronisation in the image.
swap-on, machine 30: Swap is on and the kubelet refuses it, or `/etc/fstab` brings it back at boot.
    Fix: Turn swap off and take it out of /etc/fstab, or set failSwapOn: false.
module-missing, machine 35: `br_netfilter` is not loaded, or nothing loads it after a reboot.
    Fix: Load the module, and list it in /etc/modules-load.d.
machine-id-shared, machine 50: Nodes have the same `/etc/machine-id`, because the image has one.
    Fix: Empty /etc/machine-id and remove /var/lib/dbus/machine-id, last in the image's build.
leftover-state, machine 55: The image holds kubeconfigs, manifests or etcd data of an earlier
    cluster.
    Fix: Run `kubeadm reset` and remove these files before saving the image.
""")

# A component's own error, which a fault of the machine may lie behind.
ERRORS = (
    *("runtime-exits", "kubelet-exits", "static-pod-exits", "addon-exits", "sandbox-fails"),
    *("container-not-created", "pod-network-fails", "volume-not-mounted", "pod-not-removed"),
)
_LEAST_KILOBYTES = 1024
_SKEW_SECONDS = 120
_CLUSTER_STATE = (
    *("/etc/kubernetes/admin.conf", "/etc/kubernetes/kubelet.conf", "/var/lib/etcd/member"),
    "/etc/kubernetes/manifests/kube-apiserver.yaml",
    "/var/lib/kubelet/pki/kubelet-client-current.pem",
)


@node_rule()
def unreachable(case: Case, host: Snapshot) -> Iterator[Observation]:
    if why := host[Machine].silent:
        console = host[Machine].console[-3:]
        yield cause("node-unreachable", host, f"the node takes no commands: {why}", *console)


@node_rule()
def disks(case: Case, host: Snapshot) -> Iterator[Observation]:
    # A root that is an image, such as composefs, never has room.
    flags = {each.path: each.flags for each in host[Mounts].table}
    for mount, total, free, unit in host[Mounts].space:
        if free < min(_LEAST_KILOBYTES, total / 100) and "ro" not in flags.get(mount, ()):
            summary = f"{mount} is full: {free} of {total} {unit} are free"
            explains = (*ERRORS, "node-pressure")
            yield cause("disk-full", host, summary, explains=explains, permanent=True)


@rule()
def clocks(case: Case) -> Iterator[Observation]:
    offsets = {
        host: host.now - case.about.taken for host in case.hosts if "time" in host[Machine].facts
    }
    for host, offset in offsets.items():
        if abs(offset) > _SKEW_SECONDS:
            summary = f"its clock is {abs(offset):.0f} s {'ahead' if offset > 0 else 'behind'}"
            # If all nodes agree, the clock that is wrong may be that of whoever collected this.
            alone = any(abs(offset - other) > _SKEW_SECONDS for other in offsets.values())
            explains = ("certificate-invalid", "kubelet-cannot-use-api", "node-silent")
            yield (cause if alone else suspect)("clock-wrong", host, summary, explains=explains)


@rule(check="machine_id")
def identities(case: Case) -> Iterator[Observation]:
    first: dict[str, str] = {}
    for host in (each for each in case.hosts if each[Machine].id):
        id_ = host[Machine].id
        if case.about.before_boot == "image":
            why = "is baked in, so every node has the same" * (not host[Machine].renews_id)
        elif id_ == host.member.earlier_machine_id:
            why = "is baked in: another boot of the disk had the same"
        else:
            other = first.setdefault(id_, host.name)
            why = f"is the same as on {other}; each node needs its own" * (other != host.name)
        if why:
            summary = f"/etc/machine-id ({id_}) {why}"
            yield cause("machine-id-shared", host, summary, aside=True, permanent=True)


@node_rule(check="leftovers", only_before_boot=True)
def leftovers(case: Case, host: Snapshot) -> Iterator[Observation]:
    if found := [path for path in _CLUSTER_STATE if path in host[Files].listing]:
        yield cause("leftover-state", host, f"an earlier cluster has left {', '.join(found)}")


@node_rule(lambda case, host: host in case.machines, check="kernel")
def swap(case: Case, host: Snapshot) -> Iterator[Observation]:
    line = host[Files].quote("/etc/fstab", r"^\s*\S+\s+\S+\s+swap\s(?!.*noauto)")
    refuses = str(host[Kubelet].setting("fail-swap-on", "failSwapOn")[0]).lower() != "false"
    first = origins.first_line(host, host[Kubelet].flag_files, rf"^\s*ExecStartPre\s*=.*{SWAPOFF}")
    turned_off = first or "swapoff" in host[Units].installed
    if case.about.before_boot and ("failSwapOn" in case.about.chosen or turned_off or not refuses):
        return
    masked = host[Units].installed.get("swap.target", "").startswith("masked")
    if case.about.before_boot and line and not masked:
        yield cause("swap-on", host, f"swap comes on at every boot: {line}", aside=True)
    elif swaps := host[Machine].swaps:
        yield suspect(
            "swap-on",
            host,
            f"swap is on ({swaps[0]}), and the kubelet refuses to run with it",
            line,
            explains=("kubelet-exits", "preflight-failed"),
            mentioning="swap on|swap is",
        )


@rule(check="kernel")
def modules(case: Case) -> Iterator[Observation]:
    wanted = case.about.before_boot or case.aims_at("networked")
    for host in case.machines if wanted and "br_netfilter" in case.kernel_features else ():
        live, files = host[Sysctls].live, ["/etc/modules", *host[Files].applied("modules-load.d")]
        listed = any(host[Files].quote(path, r"^\s*br[_-]netfilter") for path in files)
        if live and "net/bridge/bridge-nf-call-iptables" not in live:
            yield (cause if case.cni.bridges else suspect)(
                "module-missing",
                host,
                f"br_netfilter is not loaded, and {case.about.cni} needs it",
                "/proc/sys/net/bridge/bridge-nf-call-iptables does not exist",
                explains=("addon-exits",),
                permanent=True,
            )
        # A unit of the image may load it too; the tests that reboot a node will tell.
        elif case.about.before_boot and "modules" in host[Machine].facts and not listed:
            summary = "br_netfilter is loaded, and no file loads it again after a reboot"
            yield suspect("module-missing", host, summary)
