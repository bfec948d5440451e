"""The programs that volumes, networks and node agents call on the node itself."""

from bootgate.inspection.subject import Reading, Subject

_PROGRAMS = """
    apparmor_parser blkid conntrack crictl cryptsetup ctr ebtables ethtool ip6tables ipset iptables
    iscsiadm logrotate lvm mdadm mkfs.ext4 mkfs.xfs modprobe mount.ceph mount.cifs mount.fuse3
    mount.glusterfs mount.nfs multipath nft nvme resize2fs socat tc xfs_growfs
"""
_FIND = f"""
PATH=${{IMAGE_PATH:-$PATH}}
for name in {" ".join(_PROGRAMS.split())}; do command -v $name >/dev/null && echo $name; done; true
"""


class NodePrograms(Subject):
    READINGS = (Reading("node-programs.txt", _FIND),)
    IN_BUNDLES = False

    @property
    def present(self) -> list[str]:
        return self.text("node-programs.txt").split()
