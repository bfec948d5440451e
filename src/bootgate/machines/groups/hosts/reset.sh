# Keeps what a host was like, and puts that back. A copy stays on the host while it is marked.
#   sh keeper save POD_SUBNET    sh keeper keep FILE    sh keeper reset
state=/var/lib/bootgate
saved=$state/saved
crictl="crictl --runtime-endpoint unix:///run/containerd/containerd.sock --timeout 30s"
ctr="timeout 60 ctr --namespace k8s.io"
folders="/etc/kubernetes /etc/cni/net.d /opt/cni/bin /var/lib/kubelet /var/lib/etcd /var/lib/cni
    /var/lib/calico /var/log/pods /var/log/containers /var/log/calico /run/flannel /run/calico
    /run/cilium"

# A path is listed only once its copy is whole.
keep() {
    if [ -e "$2" ] || [ -L "$2" ]; then
        mkdir -p "$saved/$1-copies" && cp -a --parents "$2" "$saved/$1-copies" || exit
    fi
    printf '%s\n' "$2" >>"$saved/$1"
}

save() {
    mkdir -p "$saved" && echo "$1" >"$saved/pod-subnet" || exit
    for folder in $folders; do keep folders "$(readlink -m "$folder")"; done
    keep files /etc/sysctl.d/99-zzz-override_cilium.conf
    [ -S /run/containerd/containerd.sock ] && images=$($ctr images list --quiet) &&
        echo "$images" >"$saved/images"
    sync -f "$state"
}

restore_files() {
    [ -f "$saved/files" ] || return 0
    while IFS= read -r file; do
        rm -f "$file"
        copy=$saved/files-copies$file
        if [ -e "$copy" ] || [ -L "$copy" ]; then cp -a "$copy" "$file" || exit; fi
    done <"$saved/files"
}

restore_folders() {
    while IFS= read -r folder; do
        findmnt --raw --noheadings --output TARGET | grep "^$folder/" | sort -r | xargs -r umount -l
        [ -d "$folder" ] && { find "$folder" -xdev -mindepth 1 -delete || exit; }
        if [ -d "$saved/folders-copies$folder" ]; then
            mkdir -p "$folder" && cp -a "$saved/folders-copies$folder/." "$folder" || exit
        else
            rmdir "$folder" 2>/dev/null
        fi
    done <"$saved/folders"
}

# The real plugin may want an API server before it lets a pod go, so one that does nothing is put
# in its place.
remove_pods() {
    command -v crictl >/dev/null && systemctl cat containerd >/dev/null 2>&1 || return 0
    mkdir -p /etc/cni/net.d /opt/cni/bin
    find /etc/cni/net.d/ -mindepth 1 -delete
    rm -f /opt/cni/bin/loopback
    printf '#!/bin/sh\n' >/opt/cni/bin/loopback && chmod 755 /opt/cni/bin/loopback
    echo '{"cniVersion": "0.3.1", "name": "reset", "plugins": [{"type": "loopback"}]}' \
        >/etc/cni/net.d/reset.conflist
    systemctl restart containerd
    for _ in 1 2 3 4 5 6 7 8 9 10; do
        pods=$($crictl pods --quiet 2>/dev/null) && [ -z "$pods" ] && return 0
        $crictl rmp --all --force >/dev/null || sleep 1
    done
    # A runtime that has never answered has no pods either.
    [ -z "$pods" ]
}

remove_network() {
    ours='KUBE-|FLANNEL-|flanneld|CNI-|cali[-:]|CILIUM_|bootgate-|network policies'
    for tables in iptables-legacy iptables-nft iptables ip6tables-legacy ip6tables-nft ip6tables; do
        if rules=$("$tables-save" 2>/dev/null) && echo "$rules" | grep -qE "$ours"; then
            echo "$rules" | grep -vE "$ours" | "$tables-restore"
        fi
    done
    nft list tables 2>/dev/null | grep -E ' (kube-proxy|calico|flannel-ipv[46]|bootgate-.*)$' |
        while read -r _ family table; do nft delete table "$family" "$table"; done
    ipset list -name 2>/dev/null | grep -E '^(inet6:)?(KUBE-|kube-router|cali)' |
        xargs -r -n 1 ipset destroy
    for link in cni0 flannel.1 flannel-v6.1 vxlan.calico vxlan-v6.calico kube-ipvs0 \
        cilium_host cilium_vxlan cilium_geneve lxc_health; do
        ip link delete "$link" 2>/dev/null
    done
    # Cilium's programs stay attached for as long as they are pinned, or before 6.6 as tc filters.
    rm -rf /sys/fs/bpf/cilium /sys/fs/bpf/tc/globals/cilium_*
    for link in $(ls /sys/class/net); do
        for way in ingress egress; do
            tc filter show dev "$link" $way 2>/dev/null | grep -q ' cil_' &&
                tc filter delete dev "$link" $way
        done
    done
    for family in -4 -6; do
        for table in 2004 2005; do ip $family rule delete table $table 2>/dev/null; done
    done
    for range in $(tr , ' ' <"$saved/pod-subnet"); do
        case $range in *:*) family=-6 ;; *) family=-4 ;; esac
        ip $family route flush root "$range"
        ip $family address flush to "$range"
    done
}

reset() {
    [ -f "$state/owner" ] || { echo "this host is not marked as bootgate's" >&2; exit 1; }
    pid=$(cat /run/bootgate-kubeadm.pid 2>/dev/null) &&
        grep -qsx kubeadm "/proc/$pid/comm" && kill -9 "$pid"
    systemctl stop 'bootgate-*' 2>/dev/null
    # Until all is saved, nothing has been changed.
    if [ -f "$saved/whole" ]; then
        systemctl stop kubelet 2>/dev/null
        data=$(sed -n 's/^ *- --data-dir=//p' /etc/kubernetes/manifests/etcd.yaml 2>/dev/null)
        rm -f /etc/systemd/system/kubelet.service.d/99-bootgate-* "$state/standalone.yaml"
        restore_files
        systemctl daemon-reload
        remove_pods || { echo "its pods cannot be removed" >&2; exit 1; }
        [ -z "$data" ] || rm -rf "$data/member"
        restore_folders
        remove_network
        [ -f "$saved/images" ] &&
            $ctr images list --quiet | grep -vxFf "$saved/images" | xargs -r $ctr images remove >/dev/null
        # It remembers the network that it last had.
        systemctl try-restart containerd
        rm "$saved/whole"
    fi
    rm -rf /opt/bootgate /run/bootgate-kubeadm.pid
    cd "$state" && rm -rf saved pods patches setup kubeadm.* was-shut-down keeper owner
    rmdir "$state" 2>/dev/null
    sync -f /var/lib
}

case ${1-} in
save) save "$2" && : >"$saved/whole" && sync "$saved" ;;
keep)
    [ ! -d "$2" ] || { echo "$2 is a folder" >&2; exit 1; }
    keep files "$2"
    ;;
reset) reset ;;
*) echo "usage: sh $0 reset" >&2 && exit 2 ;;
esac
