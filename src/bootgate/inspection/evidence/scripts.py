"""What is run on a node to learn its state. No script changes anything, or reads a key."""

from typing import NamedTuple

from bootgate.cni import ANY_CNI
from bootgate.inspection.evidence import origin_scripts
from bootgate.kube.well_known import CONTAINERD_SOCKET
from bootgate.node import runtime_config
from bootgate.node.runtime import CTR

CRICTL = f"crictl --runtime-endpoint unix://{CONTAINERD_SOCKET} --timeout 5s"
_UNIT_PROPERTIES = (
    "Id,LoadState,LoadError,ActiveState,SubState,UnitFileState,Result,NRestarts,MainPID,"
    "ExecMainStatus,ExecMainStartTimestampMonotonic,StateChangeTimestampMonotonic,ConditionResult,"
    "ConditionTimestampMonotonic,FragmentPath,DropInPaths,ExecStart,FreezerState,Restart,KillMode,"
    "MemoryMax,TasksMax,TasksCurrent,CPUQuotaPerSecUSec,LimitNOFILE,EnvironmentFiles,Requires,"
    "Requisite,BindsTo,PartOf,UMask,Delegate"
)
_JOURNAL = "journalctl --boot --quiet --no-pager --no-hostname --output=short-unix"
# Sets the folders that the runtime and the kubelet are told to use, beside the usual ones.
_FOLDERS = r"""
conf=$3; bins=$(shift 3; echo "$*")
kubelet() { sed -n "s/^$1: *[\"']*\([^\"' ]*\).*/\1/p" /var/lib/kubelet/config.yaml; }
pods=$(kubelet staticPodPath 2>/dev/null)
: "${pods:=/etc/kubernetes/manifests}"
"""
UNIT_FILES = " ".join(
    f"{folder}/systemd/system/{unit}.service{tail}"
    for folder in ("/etc", "/run", "/usr/lib", "/usr/local/lib")
    for unit in ("kubelet", "containerd")
    for tail in ("", ".d/*.conf")
)
SETTINGS = (
    f"{UNIT_FILES} /etc/containerd/*.toml /etc/containerd/conf.d/*.toml /etc/crictl.yaml "
    "/etc/containerd/certs.d/*/hosts.toml /etc/default/kubelet /etc/sysconfig/kubelet "
    "/var/lib/kubelet/config.yaml /etc/sysctl.conf /etc/sysctl.d/*.conf /etc/modules "
    "/etc/modules-load.d/*.conf /etc/modprobe.d/*.conf /etc/fstab"
)


class Script(NamedTuple):
    text: str
    kilobytes: int = 256
    # Left out of the looks that are taken while a run waits.
    costly: bool = False
    # It prints many files, each after a line of "$1" and its name.
    many: bool = False
    # It gets the runtime's folder of CNI configurations as "$3", and its plugin folders after that.
    cni_folders: bool = False


FACTS = """
echo "time=$(date +%s.%N)"; read -r up _ </proc/uptime; echo "uptime=$up"
echo "hostname=$(uname -n)"; echo "kernel=$(uname -r)"
echo "machine-id=$(cat /etc/machine-id 2>/dev/null)"
echo "cgroups=$(stat -fc %T /sys/fs/cgroup)"; echo "iptables=$(iptables --version 2>&1)"
for p in kubelet kubeadm containerd containerd-shim-runc-v2 runc crictl ctr ip mount; do
    echo "program.$p=$(command -v $p)"
done
"""
# Only Kubernetes's own programs keep their arguments; another's may hold any secret.
_PROCESSES = """
ps -ww -eo pid=,ppid=,stat=,etimes=,args= | awk '
    $5 !~ /(^|\\/)(kube|etcd|containerd|runc|coredns|CNI_PROGRAMS)[^\\/]*$/ {
        print $1, $2, $3, $4, $5, ($6 ~ /^\\/opt\\/cni/ ? $6 : ""); next }
    { $1 = $1; print }'
""".replace("CNI_PROGRAMS", "|".join(ANY_CNI.programs))
_STOPPED = """
for pid in $(ps -eo pid=,stat= | awk '$2 ~ /^[Tt]/ { print $1 }'); do
    echo "$pid $(grep -o -m 1 '[0-9a-f]\\{64\\}' /proc/$pid/cgroup)"
done
"""
_FILES = f"""{_FOLDERS}{runtime_config.FIND}
for file in {SETTINGS} /var/lib/kubelet/kubeadm-flags.env /etc/kubernetes/manifests/* "$pods"/* \\
    "$config" /etc/cni/net.d/* "$conf"/* {" ".join(ANY_CNI.files)} \\
    /etc/resolv.conf $(kubelet resolvConf 2>/dev/null) /etc/hosts; do
    case $file in *.key | *.pem) continue ;; esac
    [ -f "$file" ] && printf '\\n%s %s\\n' "$1" "$file" && head -c 65536 "$file"
done
for file in /etc/kubernetes/*.conf; do
    [ -f "$file" ] && printf '\\n%s %s\\n' "$1" "$file" && grep -v -e -data: "$file"
done; true
"""
_LISTING = f"""{_FOLDERS}
find -H /opt/cni/bin $bins /etc/cni/net.d "$conf" "$pods" /etc/kubernetes /var/lib/cni \\
    /var/lib/kubelet/pki /var/lib/kubelet/config.yaml {" ".join(ANY_CNI.files)} -maxdepth 3 \\
    -printf '%Y %s %m %T@ %p\\n' 2>/dev/null; true
"""
_DELEGATES = "\n".join(
    f'case $names in *{caller}*) names="$names {usual}" ;; esac'
    for caller, _, usual in ANY_CNI.delegates
)
# Only the plugins that a configuration calls are run: the folder may also hold an installer.
_PLUGINS = f"""{_FOLDERS}
names=$(cat "$conf"/*.conf* "$conf"/*.json 2>/dev/null | grep -o '"type" *: *"[A-Za-z0-9_.-]*"' |
    cut -d '"' -f 4 | sort -u)
{_DELEGATES}
for name in loopback $names; do
    for bin in $bins; do [ -f "$bin/$name" ] && break; done
    [ -f "$bin/$name" ] || continue
    said=$(CNI_COMMAND=VERSION timeout 4 "$bin/$name" 2>&1 </dev/null); code=$?
    echo "$name $code $(cksum <"$bin/$name" | tr ' ' -) $(echo $said | head -c 300)"
done
"""
# Of the pods in other namespaces than "$2" only static ones: a workload may log anything.
_LOGS = """
cd /var/log/pods 2>/dev/null || exit 0
for folder in */*/; do
    pod=${folder%%/*}
    case " $2 " in *" ${pod%%_*} "*) ;; *)
        case $pod in bootgate-*) ;; *_*_*-*-*-*-*) continue ;; esac ;;
    esac
    for file in $(ls -t "$folder"*.log 2>/dev/null | head -n 2); do
        printf '\\n%s %s\\n' "$1" "$file"
        awk 'NR <= 8 { print substr($0, 1, 1500); next } { kept[NR % 100] = substr($0, 1, 1500) }
            END { for (n = NR > 108 ? NR - 99 : 9; n <= NR; n++) print kept[n % 100] }' "$file"
    done
done
"""
_CREDENTIALS = """
command -v kubectl >/dev/null || exit 0
for file in /etc/kubernetes/kubelet.conf /etc/cni/net.d/*kubeconfig; do
    [ -f "$file" ] || continue
    said=$(kubectl --kubeconfig "$file" --request-timeout 3s get --raw /api \\
        2>&1 >/dev/null </dev/null)
    echo "$file $? $(echo $said | tail -c 400)"
done
"""
_CERTIFICATES = """
command -v openssl >/dev/null || exit 0
cd /etc/kubernetes/pki 2>/dev/null || exit 0
for file in "$PWD"/*.crt "$PWD"/etcd/*.crt /var/lib/kubelet/pki/kubelet-client-current.pem; do
    case $file in
        *etcd*) ca=etcd/ca.crt ;; *front-proxy*) ca=front-proxy-ca.crt ;; *) ca=ca.crt ;;
    esac
    [ -f "$file" ] && [ -f $ca ] || continue
    said=$(openssl verify -no-CApath -partial_chain -CAfile $ca "$file" 2>&1)
    echo "$file $? $(echo $said | head -c 300)"
done
"""
_SYSCTLS = """
cd /proc/sys && grep -s . net/ipv4/ip_forward net/ipv4/ip_local_port_range net/bridge/* \\
    net/ipv4/conf/*/forwarding net/ipv4/conf/*/rp_filter net/ipv4/conf/*/proxy_arp \\
    net/ipv4/conf/*/arp_ignore net/ipv4/ip_default_ttl net/netfilter/nf_conntrack_count \\
    net/ipv6/conf/all/forwarding net/ipv6/conf/*/disable_ipv6 \\
    net/netfilter/nf_conntrack_max fs/inotify/max_user_* kernel/pid_max; true
"""
# A sandbox's id is in its shim's arguments, and its first process is that shim's oldest child.
_POD_NETWORKS = """
ps -ww -eo pid=,ppid=,args= --sort=start_time | awk '
    $3 ~ /containerd-shim/ { for (n = 4; n < NF; n++) if ($n == "-id") ids[$1] = $(n + 1) }
    $2 in ids { print $1, ids[$2]; delete ids[$2] }' | head -n 150 |
while read -r pid id; do
    [ "/proc/$pid/ns/net" -ef /proc/1/ns/net ] && continue
    view=$(printf 'address\\nroute\\n' | nsenter -t "$pid" -n ip -4 -oneline -batch -) &&
        echo "$id seen" $view .
done; true
"""
_VERSIONS = """
for p in kubelet containerd runc; do echo "$p=$($p --version 2>&1 | head -n 1)"; done
"""
_DISKS = "/ /var/lib/kubelet /var/lib/containerd /var/lib/etcd /var/lib/cni /var/log /run"

# What it made of the containers that it found is soon far from the journal's end.
_RUNTIME_START = f"""
started=$(systemctl show --value --property=InvocationID containerd)
{_JOURNAL} _SYSTEMD_INVOCATION_ID="$started" | sed '/successfully booted/q' |
    grep -v -e 'loading plugin' -e 'Start cri plugin' | head -n 300
"""

FIREWALL = {
    "iptables-legacy.txt": Script("iptables-legacy-save -c", 1024),
    "iptables-nft.txt": Script("iptables-nft-save -c", 1024),
    "nftables.txt": Script("nft list ruleset 2>/dev/null", 1024),
}
JOURNALS = {
    "journal/kubelet.log": Script(f"{_JOURNAL} --unit=kubelet --lines=500", 512),
    "journal/containerd.log": Script(f"{_JOURNAL} --unit=containerd --lines=250"),
}
PROCESSES = {"processes.txt": Script(_PROCESSES)}
ALL = {
    "facts.txt": Script(FACTS),
    "units.txt": Script(f"systemctl show --property={_UNIT_PROPERTIES} kubelet containerd"),
    "jobs.txt": Script("systemctl list-jobs --no-legend; systemctl --failed --no-legend --plain"),
    **JOURNALS,
    "journal/containerd-start.log": Script(_RUNTIME_START, costly=True),
    "journal/system.log": Script(f"{_JOURNAL} --priority=warning --lines=100"),
    **PROCESSES,
    "stopped.txt": Script(_STOPPED),
    "kubeadm.log": Script("tail -n 200 /var/lib/bootgate/kubeadm.log 2>&-; true", costly=True),
    "versions.txt": Script(_VERSIONS, costly=True),
    "containerd-config.toml": Script(runtime_config.DUMP),
    "cri/info.json": Script(f"{CRICTL} info"),
    "cri/containers.json": Script(f"{CRICTL} ps --all --output=json", 2048),
    "cri/sandboxes.json": Script(f"{CRICTL} pods --output=json", 2048),
    "cri/images.json": Script(f"{CRICTL} images --output=json"),
    "cri/tasks.txt": Script(f"timeout 4 {CTR} tasks list", costly=True),
    "files": Script(_FILES + origin_scripts.FOLLOWED_FILES, 2048, many=True, cni_folders=True),
    "daemons.txt": Script(origin_scripts.DAEMONS, costly=True),
    "site-units.txt": Script(origin_scripts.SITE_UNITS, costly=True),
    "site": Script(origin_scripts.SITE_FILES, 512, costly=True, many=True),
    "journal/failed": Script(origin_scripts.FAILED_UNITS_JOURNAL, costly=True, many=True),
    "logs": Script(_LOGS, 3072, many=True),
    "listing.txt": Script(_LISTING, 512, cni_folders=True),
    "plugins.txt": Script(_PLUGINS, cni_folders=True),
    "leases.txt": Script("grep -rsH -m 1 '' /var/lib/cni/networks; true"),
    "credentials.txt": Script(_CREDENTIALS, costly=True),
    "certificates.txt": Script(_CERTIFICATES, costly=True),
    "net/links.json": Script("ip -json -details address"),
    "net/routes.json": Script("ip -json -4 route show table all"),
    "net/rules.json": Script("ip -json -4 rule"),
    "net/neighbours.json": Script("ip -json -4 neighbour show nud all"),
    "net/fdb.json": Script("bridge -json fdb"),
    "net/pods.txt": Script(_POD_NETWORKS, costly=True),
    "net/queues.txt": Script("tc -s qdisc"),
    "net/listeners.txt": Script("ss -Hlntup"),
    "sysctls.txt": Script(_SYSCTLS),
    **{f"firewall/{name}": script for name, script in FIREWALL.items()},
    "disks.txt": Script(f"df -Pk {_DISKS} 2>/dev/null; df -Pi {_DISKS} 2>/dev/null; true"),
    "mounts.txt": Script("grep -v -e ' /run/containerd/' -e /kubelet/pods/ /proc/1/mounts"),
    "swaps.txt": Script("cat /proc/swaps"),
}
