#!/bin/sh
# Units that do not come up. Those named machine-* would on a machine, and broken-* would not.
# Whatever could touch the host only prints what the real program says in a container.
set -eu
cd /etc/systemd/system

unit() {
    name=$1; shift
    printf '%s\n' "$@" '[Install]' WantedBy=multi-user.target >"$name"
    systemctl --quiet enable "$name"
}
says() {
    name=$1 words=$2; shift 2
    printf '#!/bin/sh\ncat <<"END"\n%s\nEND\nsleep 0.3\nexit 1\n' "$words" >"/usr/local/bin/$name"
    chmod +x "/usr/local/bin/$name"
    unit "$name.service" '[Service]' "ExecStart=/usr/local/bin/$name" "$@"
}
needs() {
    unit "$1.service" '[Unit]' "Requires=$2" "After=$2" '[Service]' "ExecStart=${3:-/bin/sleep 1d}"
}

says machine-clock 'adjtimex(0x8001) failed : Operation not permitted' Restart=always RestartSec=20
says machine-audit 'Error sending status request (Operation not permitted)
The audit daemon is exiting.' Type=oneshot
says machine-pages 'sh: 1: cannot create /sys/kernel/mm/transparent_hugepage/enabled: Read-only file system'
says machine-module 'modprobe: FATAL: Module dm_multipath not found in directory /lib/modules/6.8.0'
says machine-device 'cannot open /dev/watchdog (errno = 2 = No such file or directory)'
says machine-swap 'swapon: /swapfile: swapon failed: Operation not permitted'
says machine-lock 'mlockall: Operation not permitted'
needs machine-needs-audit machine-audit.service
needs machine-needs-that machine-needs-audit.service
unit machine-asserts.service '[Unit]' 'AssertVirtualization=!container' '[Service]' ExecStart=/bin/true
unit run-machine.mount '[Mount]' What=none Where=/run/machine Type=ocfs2
unit run-machine_disk.mount '[Mount]' What=/dev/vdz Where=/run/machine_disk
needs machine-needs-disk run-machine_disk.mount

unit broken-absent.service '[Service]' ExecStart=/usr/local/bin/absent Restart=always RestartSec=1h
unit broken-user.service '[Service]' User=nobody 'ExecStart=/bin/chown nobody /etc/passwd'
unit broken-sysctl.service '[Service]' Type=oneshot 'ExecStart=/sbin/sysctl -w net.ipv4.ip_forwrd=1'
unit broken-asserts.service '[Unit]' AssertPathExists=/etc/absent '[Service]' ExecStart=/bin/true
unit run-broken.mount '[Mount]' What=none Where=/run/broken Type=tmpsf
says broken-unprivileged 'adjtimex(0x8001) failed : Operation not permitted' User=nobody
says broken-bounded 'adjtimex(0x8001) failed : Operation not permitted' CapabilityBoundingSet=CAP_KILL
says broken-afterwards 'sysctl: setting key "vm.swappiness": Read-only file system
tune: line 9: jq: command not found' Type=oneshot
says broken-immutable "rm: cannot remove '/etc/site.conf': Operation not permitted"
says broken-settings 'failed to parse /etc/audit/forwarder.yaml: no such file or directory'
says broken-loop 'no settings' Restart=always RestartSec=1
needs broken-needs-audit machine-audit.service /usr/local/bin/absent
needs waits-for-broken broken-afterwards.service
unit broken-file.service '[Service]' Type=simple
says broken-module 'modprobe: FATAL: Module br_netfliter not found in directory /lib/modules/6.8.0'
says broken-device 'cannot open /dev/wachdog (errno = 2 = No such file or directory)'
