"""The readings that a canary run takes. One that is not named here is not taken.

Other workloads are left out on the node itself, so nothing of theirs reaches this host.
"""

_JOURNAL = "journalctl --boot --quiet --no-pager --no-hostname --output=short-unix --since=-15min"
_FOLDERS = (
    "/ /etc /home /opt /opt/cni/bin /run /tmp /usr /dev/shm /var/lib/containerd /var/lib/kubelet "
    "/var/log /var/tmp"
)
_MOUNTS = rf"""held=$(df -P {_FOLDERS} 2>/dev/null | awk 'NR > 1 {{ printf " %s ", $6 }}')
awk -v held="$held" 'index(held, " " $5 " ")' /proc/1/mountinfo |
    sed -E 's/( - [^ ]+) .*[ ,](size=[0-9a-z]+).*/\1 - \2/; t; s/( - [^ ]+) .*/\1 - -/'"""
_LISTENERS = r"""listed=$(ss -Hlntup) || exit
echo "$listed" | while read -r line; do
    pid=${line##*pid=}
    grep -qs kubepods "/proc/${pid%%,*}/cgroup" || echo "$line"
done"""
# How kube-proxy and the network plugins name their chains, tables and links.
_CLUSTERS = (
    "kube|cni|cali|cilium|flannel|kind|aws|azure|ip-masq|antrea|ovn|weave|istio|linkerd|multus"
    "|docker|bootgate|veth|lxc|eni[0-9a-f+]"
)
_UNCOMMENTED = r"""sed -E 's/ (-m comment --comment|comment) ("([^"\\]|\\.)*"|[^ ]+)//g'"""


def _iptables(program: str) -> str:
    return f"""saved=$({program}-save -c) || exit
printf '%s\\n' "$saved" | {_UNCOMMENTED} | grep -viE '^#|(^:| )({_CLUSTERS})'; true"""


_NFTABLES = f"""tables=$(nft list tables) || exit
echo "$tables" | grep -viE ' ({_CLUSTERS})|ip6? (filter|nat|mangle|raw|security)$' |
    while read -r _ family name; do
        [ -z "$name" ] || nft --terse list table "$family" "$name"
    done | {_UNCOMMENTED}"""

# By name, the script to run in place of a reading's own.
INSTEAD = {
    **{
        f"journal/{unit}.log": f'{_JOURNAL} --unit={unit} | grep -wF "$BOOTGATE_NAMESPACE" | '
        "grep -v pods= | tail -n 300"
        for unit in ("kubelet", "containerd")
    },
    "mountinfo.txt": _MOUNTS,
    "net/listeners.txt": _LISTENERS,
    "listing.txt": "find -H /opt/cni/bin -maxdepth 1 -printf '%Y %s %m %T@ %p\\n' 2>&-; true",
    **{
        f"firewall/{program}-{end}.txt": _iptables(f"{program}-{end}")
        for program in ("iptables", "ip6tables")
        for end in ("legacy", "nft")
    },
    "firewall/nftables.txt": _NFTABLES,
}
# These read nothing of other workloads, or leave them out by themselves on a canary node.
_AS_THEY_ARE = """
    facts.txt swaps.txt files folders.txt disks.txt modes.json privileged.json sysctls.txt
    sysctls-all.txt sysctls-fresh.txt sizes.txt containerd-config.toml runtime-settings.json
    processes.txt units.txt jobs.txt site-units.txt installed.txt enabled.txt troubles.json
    journal/failed misspelt-sysctls.json journal/unit-files.log site programs.json os.txt
    node-programs.txt running.json configz.json settings-in-files.json node.json pod.json
    from-pod.json from-user.json listeners-cgroups.txt account.json sudo.json ssh.json
    services.json configuration.json kernel-command-line.txt not-started.json inhibitors.txt
    authorities.json package-links.txt inventory.json pull-problems.json kernel-log.json
    empty-files.txt
"""
TAKEN = frozenset((*_AS_THEY_ARE.split(), *INSTEAD))
