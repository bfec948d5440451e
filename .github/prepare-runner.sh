#!/bin/sh
# Sets up a throwaway Ubuntu machine with what bootgate never changes on a host by itself.
set -eu

# flannel exits without br_netfilter, and a container node cannot load modules.
sudo modprobe -a br_netfilter vxlan
# Only kind-calico-ipip needs this one, and it says so when it is missing.
sudo modprobe ipip || true
sudo sysctl -q fs.inotify.max_user_instances=1280 fs.inotify.max_user_watches=655360
# VM nodes fall back to slow emulation without it.
if [ -e /dev/kvm ]; then sudo chmod a+rw /dev/kvm; fi
