"""What a kernel is asked to do, and which module does it. The probe makes the trials."""

from typing import NamedTuple


class Trial(NamedTuple):
    # It follows "can".
    what: str
    # As kernels from 5.10 name it. Empty if the trial can load none.
    module: str


# By how the names begin: what they try, and the module of each, unless one follows its "=".
_KINDS = {
    "iptables.match.": ("use the iptables match {}", "xt_{}", """
        addrtype bpf comment connmark conntrack limit mark multiport nfacct owner physdev recent
        rpfilter=ipt_rpfilter set socket statistic tcp=xt_tcpudp"""),
    "iptables.target.": ("use the iptables target {}", "xt_{}", """
        CT DNAT=xt_nat LOG MARK=xt_mark MASQUERADE NFLOG NFQUEUE REDIRECT REJECT=ipt_REJECT TCPMSS
        TPROXY"""),
    "iptables.legacy.": ("use the {} table of iptables-legacy", "iptable_{}", """
        filter mangle nat raw"""),
    "iptables.": ("use iptables-{}", "", "nft=nft_compat"),
    "ip6tables.match.": ("use the ip6tables match {}", "ip6t_{}", "rpfilter"),
    "ip6tables.target.": ("use the ip6tables target {}", "ip6t_{}", "REJECT"),
    "ip6tables.legacy.": ("use the {} table of ip6tables-legacy", "ip6table_{}", "filter nat"),
    "nftables.": ("use {} in nftables", "nft_{}", """
        ct fib=nft_fib_ipv4 masq nat nat-chain=nft_chain_nat numgen queue
        reject=nft_reject_ipv4"""),
    "nftables6.": ("use {} in nftables for IPv6", "nft_{}_ipv6", "fib reject"),
    "ipset.": ("make an ipset of the type {}", "", """
        bitmap:port=ip_set_bitmap_port hash:ip=ip_set_hash_ip hash:ip,port=ip_set_hash_ipport
        hash:net=ip_set_hash_net"""),
    "ipvs.": ("use the IPVS scheduler {}", "ip_vs_{}", "rr sh wrr"),
    "link.": ("make a link of the type {}", "{}", """
        bridge dummy geneve ifb ipip ipvlan macvlan netkit veth vlan=8021q vrf vxlan wireguard"""),
    "qdisc.": ("use the qdisc {}", "sch_{}", "clsact=sch_ingress fq htb tbf"),
    "filter.": ("use the tc filter {}", "cls_{}", "bpf u32"),
    "network.": ("use {}", "{}", "conntrack=nf_conntrack_netlink ipv6 sctp xfrm=xfrm_user"),
    "filesystem.": ("mount the file system {}", "{}", """
        bpf btrfs ceph cifs erofs ext4 fuse hugetlbfs nfs nfs4=nfsv4 overlay squashfs xfs"""),
    "device.": ("open /dev/{}", "", "loop-control=loop mapper/control=dm_mod net/tun=tun"),
    "bpf.": ("use BPF's {}", "", """
        btf cgroup-connect cgroup-device cgroup-skb jit lru-map ring-buffer sock-ops socket-filter
        tc tracepoint trie-map xdp"""),
    "cgroup.": ("use the cgroup controller {}", "", "cpu cpuset hugetlb io memory pids"),
    "syscall.": ("use {}", "", "io_uring"),
}  # fmt: skip
TRIALS = {
    start + name: Trial(what.format(name), own or module.format(name))
    for start, (what, module, names) in _KINDS.items()
    for name, _, own in (each.partition("=") for each in names.split())
}
_EXTENSIONS = (
    *("match.addrtype", "match.comment", "match.conntrack", "match.mark"),
    *("target.MARK", "target.MASQUERADE"),
)
_BY_MODE = {
    "iptables": [
        f"iptables.{name}"
        for name in (*_EXTENSIONS, "match.statistic", "target.DNAT", "target.REJECT")
    ],
    "ipvs": [
        *(f"iptables.{name}" for name in (*_EXTENSIONS, "match.set")),
        *("ipvs.rr", "link.dummy", "ipset.hash:ip,port", "ipset.bitmap:port"),
    ],
    "nftables": [
        f"nftables.{name}" for name in ("nat-chain", "ct", "fib", "masq", "nat", "numgen", "reject")
    ],
}
_FOR_IPV6 = {
    "iptables.target.REJECT": "ip6tables.target.REJECT",
    "iptables.match.rpfilter": "ip6tables.match.rpfilter",
    "iptables.legacy.filter": "ip6tables.legacy.filter",
    "iptables.legacy.nat": "ip6tables.legacy.nat",
    "nftables.fib": "nftables6.fib",
    "nftables.reject": "nftables6.reject",
}
# The first Service with session affinity ends all of kube-proxy's updates. Until then it works.
AFFINITY = "iptables.match.recent"


def needs(
    proxy_mode: str, cni: str, of_cni: tuple[str, ...], families: tuple[str, ...], *, legacy: bool
) -> dict[str, str]:
    """By trial, who cannot work without it. That one would load the same modules.

    `legacy` is the node's own iptables, whose back end kube-proxy takes.
    """
    of_proxy = [*_BY_MODE.get(proxy_mode, ()), *[AFFINITY] * (proxy_mode == "iptables")]
    if proxy_mode in ("iptables", "ipvs"):
        tables = ("iptables.legacy.filter", "iptables.legacy.nat")
        of_proxy[:0] = tables if legacy else ("iptables.nft", "nftables.nat-chain")
    elif proxy_mode == "nftables":
        # A CNI may follow kube-proxy there.
        of_cni = tuple(name for name in of_cni if not name.startswith(("iptables.", "ipset.")))
    found = dict.fromkeys(("cgroup.cpu", "cgroup.memory"), "the kubelet")
    found |= dict.fromkeys(of_cni, cni) | dict.fromkeys(of_proxy, "kube-proxy")
    return {
        _FOR_IPV6.get(name, name) if family == "ipv6" else name: who
        for family in families
        for name, who in found.items()
    }
