"""Whether the programs that make a node run, and their versions."""

import re
from typing import NamedTuple

from bootgate.core.converge import scaled
from bootgate.core.errors import HostError
from bootgate.inspection.subject import Reading, Subject, Target, as_stored
from bootgate.inspection.subjects import files
from bootgate.inspection.subjects.machine import Machine

_ASKED = {"kubelet": "--version", "kubeadm": "version -o short", "containerd": "--version"}
_ASK = 'timeout "$1" env PATH="${IMAGE_PATH:-$PATH}" "$2" $3 </dev/null'
_TIMED_OUT = 124
_SYSTEM = '[ -f /etc/os-release ] && . /etc/os-release; printf %s "$PRETTY_NAME"'
_TOOLS = """
    apparmor_parser blkid blockdev conntrack crictl cryptsetup ctr ebtables ethtool fsck fsck.ext4
    getsubids ip6tables ip6tables-restore ipset iptables iptables-restore iptables-save iscsiadm
    logrotate losetup lvm mdadm mkfs.ext4 mkfs.xfs modprobe mount.ceph mount.cifs mount.fuse3
    mount.glusterfs mount.nfs mount.nfs4 multipath nft nvme resize2fs rpc.statd socat systemd-run
    tc udevadm unpigz xfs_growfs xfs_repair
"""
TOOLS = _TOOLS.split()
# Only these are run, since their folder may also hold an installer.
_PLUGINS = """
    bandwidth bridge firewall host-device host-local ipvlan loopback macvlan portmap ptp sbr static
    tuning vlan vrf
"""
# One that is empty, may not be run or has lost a library is of no more use than one that is gone.
_FIND = f"""
for name in {" ".join(TOOLS)}; do
    file=$(PATH=${{IMAGE_PATH:-$PATH}}; command -v $name) && [ -s "$file" ] && [ -x "$file" ] &&
        case $(ldd "$file" 2>/dev/null) in *'not found'*) ;; *) echo $name ;; esac
done
for name in {" ".join(_PLUGINS.split())}; do
    case $(CNI_COMMAND=VERSION /opt/cni/bin/$name 2>/dev/null </dev/null) in
        *supportedVersions*) echo cni/$name ;;
    esac
done; true
"""


class Answer(NamedTuple):
    works: bool
    said: str

    @property
    def version(self) -> str:
        found = re.search(r"(?<!\S)v?\d+\.\d+\S*", self.said)
        return found[0] if found and self.works else ""


def _ask(target: Target) -> dict[str, Answer]:
    answers = {}
    for name, flag in (_ASKED | files.runtime_folders(target).programs).items():
        done = target.run(_ASK, f"{scaled(25):.0f}", name, flag, check=False)
        if done.code == _TIMED_OUT:
            # A busy host looks the same as a program that hangs.
            raise HostError(f"{name} gave no version in time; try --timeout-scale 2")
        works = done.ok and bool(done.stdout.strip())
        said = done.stdout if works else (done.stderr or done.stdout)[-300:]
        answers[name] = Answer(works, said.strip()[:300] or f"exit code {done.code}")
    return answers


class Programs(Subject):
    # Of the kubelet, kubeadm, containerd, and what containerd starts a container with.
    answers = Reading(
        "programs.json", _ask, as_stored(dict[str, Answer]), costly=True, before_boot=True
    )
    system = Reading("os.txt", _SYSTEM, str, costly=True, before_boot=True)
    NEEDS = (Machine,)

    @property
    def components(self) -> dict[str, str]:
        """The versions that a report gives."""
        named = {path.rpartition("/")[2]: answer for path, answer in self.answers.items()}
        found = {name: named[name].version for name in (*_ASKED, "runc") if name in named}
        found |= {"kernel": self.node[Machine].facts.get("kernel", ""), "os": self.system}
        return {name: version for name, version in found.items() if version}


class Tools(Subject):
    """The programs that volumes, networks and node agents call on the node itself."""

    present = Reading("node-programs.txt", _FIND, str.split)
    IN_BUNDLES = False
