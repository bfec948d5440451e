#!/bin/sh
# Turns Debian's root into the part of a node that all Kubernetes versions share.
set -eu

# These were installed only to be copied into pod images.
dpkg --purge --force-depends etcd-server etcd-client haproxy busybox catatonit >/dev/null 2>&1
systemctl disable ssh.service ssh.socket apt-daily.timer apt-daily-upgrade.timer \
    dpkg-db-backup.timer fstrim.timer
rm -f /etc/ssh/ssh_host_* /var/lib/dbus/machine-id
rm -rf /var/lib/apt/lists/* /var/cache/apt/* /var/cache/debconf/*-old /var/lib/dpkg/*-old
: >/etc/machine-id
mkdir -p /etc/cni/net.d /etc/kubernetes/manifests
