"""The machine itself: whether it answers, its disks, its clock and its identity."""

from collections.abc import Iterator

from bootgate.inspection.case import Case
from bootgate.inspection.catalog import define, rule
from bootgate.inspection.observation import Observation, cause, suspect, symptom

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
    Fix: Empty /etc/machine-id as the last step of building the image.
leftover-state, machine 55: The image holds kubeconfigs, manifests or etcd data of an earlier
    cluster.
    Fix: Run `kubeadm reset` and remove these files before saving the image.
preflight-failed, machine 60: kubeadm's preflight checks refused the node.
    Fix: Fix what kubeadm names.
""")

# A component's own error, which a fault of the machine may lie behind.
ERRORS = (
    *("runtime-exits", "kubelet-exits", "static-pod-exits", "addon-exits", "sandbox-fails"),
    *("container-not-created", "pod-network-fails", "volume-not-mounted", "pod-not-removed"),
)
_LEAST_KILOBYTES = 1024
_SKEW_SECONDS = 120


@rule()
def unreachable(case: Case) -> Iterator[Observation]:
    for host in case.hosts:
        if not any(map(host.has, ("facts.txt", "units.txt", "listing.txt", "processes.txt"))):
            if not (why := host.gap("facts.txt")):
                raise LookupError(f"the bundle has nothing of {host}, and does not say why")
            console = host.text("console.log").strip().splitlines()[-3:]
            yield cause("node-unreachable", host, f"the node takes no commands: {why}", *console)


@rule()
def disks(case: Case) -> Iterator[Observation]:
    for host in case.hosts:
        unit = "KiB"
        for _, total, _, free, _, mount in host.rows("disks.txt", 6):
            if not (total.isdigit() and free.isdigit()):
                unit = "inodes" if total == "Inodes" else "KiB"
            elif int(total) and int(free) < min(_LEAST_KILOBYTES, int(total) / 100):
                summary = f"{mount} is full: {free} of {total} {unit} are free"
                explains = (*ERRORS, "node-pressure")
                yield cause("disk-full", host, summary, explains=explains, permanent=True)


@rule()
def clocks(case: Case) -> Iterator[Observation]:
    offsets = {host: host.now - case.about.taken for host in case.hosts if "time" in host.facts}
    for host, offset in offsets.items():
        if abs(offset) > _SKEW_SECONDS:
            summary = f"its clock is {abs(offset):.0f} s {'ahead' if offset > 0 else 'behind'}"
            # If all nodes agree, the clock that is wrong may be that of whoever collected this.
            alone = any(abs(offset - other) > _SKEW_SECONDS for other in offsets.values())
            explains = ("certificate-invalid", "kubelet-cannot-use-api", "node-silent")
            yield (cause if alone else suspect)("clock-wrong", host, summary, explains=explains)


@rule()
def identities(case: Case) -> Iterator[Observation]:
    first: dict[str, str] = {}
    for host in case.hosts:
        id_ = host.facts.get("machine-id", "")
        if len(id_) == 32 and first.setdefault(id_, host.name) != host.name:
            summary = f"/etc/machine-id is {id_}, as on {first[id_]}; each node needs its own"
            yield cause("machine-id-shared", host, summary, aside=True, permanent=True)


@rule()
def kernel(case: Case) -> Iterator[Observation]:
    for host in case.hosts:
        if swaps := host.text("swaps.txt").splitlines()[1:]:
            yield suspect(
                "swap-on",
                host,
                f"swap is on ({swaps[0].split()[0]}), and the kubelet refuses to run with it",
                host.quote("/etc/fstab", r"\sswap\s"),
                explains=("kubelet-exits", "preflight-failed"),
                mentioning="swap on|swap is",
            )
        bridged = "br_netfilter" in case.kernel_features and case.aims_at("networked")
        if bridged and host.sysctls and "net/bridge/bridge-nf-call-iptables" not in host.sysctls:
            yield (cause if case.cni.bridges else suspect)(
                "module-missing",
                host,
                f"br_netfilter is not loaded, and {case.about.cni} needs it",
                "/proc/sys/net/bridge/bridge-nf-call-iptables does not exist",
                explains=("addon-exits",),
                permanent=True,
            )


@rule()
def preflight(case: Case) -> Iterator[Observation]:
    if case.wanted("preflight"):
        errors = case.failure.seen.splitlines()
        summary = f"kubeadm's preflight checks failed: {errors[0]}"
        yield symptom(
            "preflight-failed",
            case.failure.nodes[0],
            summary,
            *errors[1:],
            layer="kubelet",
            permanent=True,
        )
