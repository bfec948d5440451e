# Podman as a service of root's, since a rootless one needs cgroup v2.
set -eu
for name in mkdir cut sleep; do busybox ln -sf /usr/bin/busybox "/usr/local/bin/$name"; done
mkdir -p /var/tmp /etc/containers
busybox cat >/etc/containers/containers.conf <<EOF
[containers]
# Raising a limit takes CAP_SYS_RESOURCE, which a nested engine may lack.
default_ulimits = ["nofile=$(ulimit -Hn):$(ulimit -Hn)", "nproc=4096:4096"]
[engine]
cgroup_manager = "cgroupfs"
events_logger = "file"
runtime = "runc"
EOF
printf '[storage]\ndriver = "overlay"\ngraphroot = "/bootgate/data"\nrunroot = "/run/storage"\n' \
    >/etc/containers/storage.conf

# Podman puts containers under the root cgroup, so ours is made to be that.
if [ ! -e /sys/fs/cgroup/cgroup.controllers ]; then
    for line in $(busybox cat /proc/self/cgroup); do
        controller=$(echo "$line" | cut -d : -f 2)
        top=/sys/fs/cgroup/${controller#name=}
        [ -n "$controller" ] || top=/sys/fs/cgroup/unified
        [ -e "$top/cgroup.procs" ] || continue
        own=$top${line#*:*:}/$CGROUP
        mkdir -p "$own"
        for file in cpuset.cpus cpuset.mems; do
            [ ! -e "$own/$file" ] || busybox cat "$own/../$file" >"$own/$file"
        done
        echo $$ >"$own/cgroup.procs"
        mount --bind "$own" "$top"
    done
fi
exec /usr/bin/unshare --cgroup podman system service --time=0 unix:///bootgate/engine.sock
