#!/bin/sh
# Imports the control plane's images into a containerd store that is baked into the node image.
# Arguments: the repository, and the Kubernetes version.
set -eu

inbox=/bootgate-inbox
store=/bootgate-store # a volume: overlayfs cannot write on top of overlayfs
layers=/usr/lib/bootgate/layers
ctr="ctr --namespace k8s.io"

printf 'version = 2\ndisabled_plugins = ["io.containerd.grpc.v1.cri"]\n' >"$inbox/config.toml"
containerd --config "$inbox/config.toml" --root "$store" --log-level warn &
daemon=$!
until [ -S /run/containerd/containerd.sock ]; do
    kill -0 "$daemon"
    sleep 0.1
done

for archive in "$inbox"/*.tar; do
    $ctr images import --local --discard-unpacked-layers "$archive"
done
# kubeadm's preflight pulls a pause image of its own choosing unless it finds that name.
pause=$(kubeadm config images list --image-repository "$1" --kubernetes-version "$2" | grep /pause:)
$ctr images tag "$1/pause:catatonit" "$pause"
# Deleting a lease with --sync collects the layer archives, which are now unpacked.
$ctr leases create --id collect
$ctr leases delete --sync collect
kill "$daemon"
wait "$daemon"

# /var is copied for every node that starts. The unpacked layers stay outside it, where all nodes
# share one copy on disk and in memory. The pause image's two do not: containerd maps the ids of
# a pod's user namespace on its folder of snapshots, and a link leads out of that.
mkdir -p "$layers" /var/lib/containerd
for snapshot in "$store"/io.containerd.snapshotter.v1.overlayfs/snapshots/*; do
    if [ -e "$snapshot/fs/usr/bin/catatonit" ] || [ -d "$snapshot/fs/tmp" ]; then continue; fi
    mv "$snapshot/fs" "$layers/${snapshot##*/}"
    ln -s "$layers/${snapshot##*/}" "$snapshot/fs"
done
cp -a "$store/." /var/lib/containerd/
rm -rf "$inbox" /run/containerd /opt/containerd
