# PID 1 of the private engine, run by busybox in new network, mount, PID, IPC and UTS namespaces.
# It builds a root in memory from Debian's programs, so that dockerd finds its usual paths and
# none of them is the host's.
set -eu
programs=$1 state=$2 cgroup=$3
shift 3

# /proc is still the host's, so this is the number by which the host knows us.
read -r stat </proc/self/stat
echo "$stat" >"$state/init.stat"
exec </dev/null >"$state/engine.log" 2>&1

root=$state/root
mkdir -p "$root"
mount -t tmpfs -o mode=755 bootgate "$root"
cd "$root"
mkdir -p bootgate dev etc host proc run sys usr var/lib
mount --bind "$state" bootgate
# The data may have a disk of its own.
mkdir -p "$state/data"
mount --rbind "$state/data" bootgate/data
ln -s /run var/run
cp -a "$programs/etc/." etc

# Links, not a mount, so that /usr/lib/modules and /usr/local can be added.
mkdir .programs usr/lib usr/lib/modules usr/local usr/local/bin
mount --bind "$programs/usr" .programs
mount -o remount,bind,ro .programs
for path in .programs/* .programs/lib/*; do
    [ -e "usr/${path#.programs/}" ] || ln -s "/$path" "usr/${path#.programs/}"
done
for name in bin sbin lib lib64; do ln -s "usr/$name" "$name"; done
if [ -d /lib/modules ]; then mount --bind /lib/modules usr/lib/modules; fi

# The host's other folders stay visible, for bind mounts into containers.
for path in /*; do
    if [ -d "$path" ] && [ ! -L "$path" ] && [ ! -e ".$path" ] && [ ! -L ".$path" ]; then
        mkdir ".$path"
        mount --rbind "$path" ".$path"
    fi
done
mkdir -p tmp
mount --rbind /dev dev
mount -t proc proc proc
mount -t sysfs sysfs sys
mount --rbind /sys/fs/cgroup sys/fs/cgroup

pivot_root . host
cd /
export PATH=/usr/local/bin:/usr/sbin:/usr/bin HOME=/run
busybox umount -l /host
for name in mount ln ip; do busybox ln -s /usr/bin/busybox "/usr/local/bin/$name"; done

# dockerd raises these machine-wide limits when it starts.
for name in root_maxkeys root_maxbytes; do
    if [ -e "/proc/sys/kernel/keys/$name" ]; then
        busybox cat "/proc/sys/kernel/keys/$name" >"/run/$name"
        mount --bind "/run/$name" "/proc/sys/kernel/keys/$name"
    fi
done

ip link set lo up
: >/run/bootgate.net
mount --bind /proc/self/ns/net /run/bootgate.net
# Nothing listens there: names that Docker does not know itself fail at once.
echo 'nameserver 127.0.0.1' >/etc/resolv.conf
echo '127.0.0.1 localhost' >/etc/hosts
echo 'root:x:0:0::/run:/bin/false' >/etc/passwd
echo 'root:x:0:' >/etc/group
printf 'PRETTY_NAME=bootgate\nVERSION_ID=1\n' >/etc/os-release

backend=nft
iptables-nft -t nat -N BOOTGATE && iptables-nft -t nat -X BOOTGATE || backend=legacy
for name in iptables ip6tables; do
    for suffix in '' -save -restore; do
        ln -s "/usr/sbin/xtables-$backend-multi" "/usr/local/bin/$name$suffix"
    done
done

# Further arguments are another engine's command.
[ $# = 0 ] || CGROUP=$cgroup exec /usr/bin/tini-static -- "$@"
exec /usr/bin/tini-static -- dockerd \
    --host unix:///run/bootgate.sock --group root --data-root /bootgate/data \
    --exec-opt native.cgroupdriver=cgroupfs --cgroup-parent "$cgroup" --shutdown-timeout 5
