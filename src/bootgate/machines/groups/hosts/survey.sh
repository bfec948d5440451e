# Says what a host is, one `fact NAME VALUE` a line, and changes nothing.
# Arguments: the boot id, PID namespace and network namespace of the bootgate that asks.
fact() { echo "fact $*"; }

fact system "$(uname -s)"
fact machine "$(uname -m)"
fact hostname "$(uname -n)"
fact os "$(. /etc/os-release && echo "$PRETTY_NAME"), kernel $(uname -r)"
systemd-detect-virt --container --quiet && fact container yes
[ -d /run/systemd/system ] && fact systemd yes
for program in kubeadm kubelet containerd crictl ctr iptables ip; do
    command -v "$program" >/dev/null || fact missing "$program"
done
fact kubeadm "$(kubeadm version --output=short)"
for program in kubeadm kubelet containerd runc; do
    path=$(command -v "$program") && fact program "$program $(sha256sum <"$path")"
done
for plugin in /opt/cni/bin/*; do [ -e "$plugin" ] && fact plugin "${plugin##*/}"; done

ip -4 -o address show scope global | while read -r _ link _ address _; do
    fact address "${address%/*}"
    ip -6 -o address show scope global dev "$link" -temporary -deprecated |
        while read -r _ _ _ beside _; do fact ipv6 "${address%/*} ${beside%/*}"; done
done
device=$(ip -4 route show default | sed -n '1s/.* dev \([^ ]*\).*/\1/p')
[ -n "$device" ] && ip -4 -o address show scope global dev "$device" | {
    read -r _ _ _ address _ && fact default "${address%/*}"
}

# Containers share their host's boot id. This one is bootgate's own machine, or the host of the
# container that bootgate runs in, if it sees that process or has its network.
if [ "$(cat /proc/sys/kernel/random/boot_id)" = "$1" ]; then
    { readlink /proc/[0-9]*/ns/pid /proc/self/ns/net; } | grep -qxF -e "$2" -e "$3" && fact local yes
fi

for trace in /etc/kubernetes/kubelet.conf /etc/kubernetes/bootstrap-kubelet.conf \
    /etc/kubernetes/admin.conf /etc/kubernetes/kubeconfig /etc/kubernetes/manifests/* \
    /var/lib/kubelet/kubeconfig /var/lib/kubelet/pki/kubelet-client* /var/lib/kubelet/pods/* \
    /var/lib/etcd/member /var/lib/rancher/*/agent /var/lib/rancher/*/server /var/lib/k0s/pki \
    /var/lib/k0s/kubelet /var/snap/microk8s/current /var/snap/k8s/current; do
    [ -e "$trace" ] && fact member "it has $trace"
done
grep -qs ':280A [0:]* 0A ' /proc/net/tcp /proc/net/tcp6 && fact member "a kubelet listens on it"
[ -S /run/containerd/containerd.sock ] &&
    [ -n "$(crictl --runtime-endpoint unix:///run/containerd/containerd.sock --timeout 3s pods --quiet)" ] &&
    fact member "its runtime has pods"
[ -f /var/lib/bootgate/owner ] && fact owner "$(sed -n 2p /var/lib/bootgate/owner)"
fact end yes
