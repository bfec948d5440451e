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
# To unpack QEMU, and to build images and disks from Debian's packages without root.
sudo apt-get -qq update
sudo apt-get -qq install --no-install-recommends mmdebstrap debian-archive-keyring uidmap
# Ubuntu forbids the user namespaces that mmdebstrap then needs.
sudo sysctl -q -e kernel.apparmor_restrict_unprivileged_userns=0
grep -q "^$(id -un):" /etc/subuid ||
    sudo usermod --add-subuids 1000000-1065535 --add-subgids 1000000-1065535 "$(id -un)"
