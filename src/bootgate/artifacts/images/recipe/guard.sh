#!/bin/sh
# Runs ahead of a node's own entrypoint. A node shares the host's kernel, so this keeps it from
# changing anything that is machine-wide.
set -eu

grep -q ' /run ' /proc/self/mountinfo || mount -t tmpfs -o mode=755 tmpfs /run
mkdir -p /run/bootgate/sysctl /run/systemd/system

# Only net.* belongs to the node. A user namespace may refuse this, and protects the host anyway.
{
    mount --bind /proc/sys /proc/sys &&
        mount --bind /proc/sys/net /proc/sys/net &&
        mount -o remount,bind,ro /proc/sys
} || grep -qv ' 4294967295$' /proc/self/uid_map

# A container starts with its host's value, so the verdict would depend on the host. This is what
# a Docker host has. The image's own sysctl files come later, and win.
echo 1 >/proc/sys/net/ipv4/ip_forward || true

# The kubelet exits unless it can write these, so it gets copies.
for name in vm/overcommit_memory vm/panic_on_oom kernel/panic kernel/panic_on_oops \
    kernel/keys/root_maxkeys kernel/keys/root_maxbytes; do
    [ -e "/proc/sys/$name" ] || continue
    copy="/run/bootgate/sysctl/${name##*/}"
    cat "/proc/sys/$name" >"$copy"
    mount --bind "$copy" "/proc/sys/$name"
done

# Masked under /run, so that the same files still boot a virtual machine in full. A login prompt
# on the console would silence systemd, at times before the line that kind waits for.
for unit in systemd-binfmt.service proc-sys-fs-binfmt_misc.automount \
    systemd-modules-load.service modprobe@.service systemd-pstore.service \
    systemd-udevd.service systemd-udevd-control.socket systemd-udevd-kernel.socket \
    systemd-udev-trigger.service getty-static.service getty@.service console-getty.service \
    swap.target; do
    ln -sf /dev/null "/run/systemd/system/$unit"
done

# The kernel's log is the host's, and has no place in a node's evidence.
mkdir -p /run/systemd/journald.conf.d
printf '[Journal]\nReadKMsg=no\n' >/run/systemd/journald.conf.d/bootgate.conf

exec "$@"
