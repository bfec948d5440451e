#!/bin/sh
# For an image with Debian's cron and logrotate. What is named never-* is switched on and can never
# run; what is named fine-* can, or is not meant to.
set -eu
cd /etc/systemd/system

file() { (exec >"$1"; shift; printf '%s\n' "$@"); }
enable() { mkdir -p "$2.wants"; ln -s "$PWD/$1" "$2.wants/$1"; }
job() { name=$1; shift; file "$name.service" '[Service]' Type=oneshot ExecStart=/bin/true "$@"; }
service() { job "$@"; enable "$1.service" multi-user.target; }
only_if() { name=$1; shift; service "$name" '[Unit]' "$@"; }
timer() { name=$1; shift; file "$name.timer" '[Timer]' "$@"; enable "$name.timer" timers.target; }
path() { name=$1; shift; file "$name.path" '[Path]' "$@"; enable "$name.path" paths.target; }

job never-first; timer never-first OnUnitActiveSec=1h
job never-past; timer never-past OnCalendar=2001-01-01
job never-date; timer never-date 'OnCalendar=*-02-30'
job never-parsed; timer never-parsed OnCalendar=dayly
job never-again; timer never-again OnBootSec=1h 'OnCalendar=*:0/61'
job never-twice RemainAfterExit=yes; timer never-twice OnCalendar=daily
timer never-alone OnCalendar=daily
timer never-masked OnCalendar=daily; ln -s /dev/null never-masked.service
job never-helped '[Unit]' Requires=absent.service; timer fine-helped OnCalendar=daily Unit=never-helped.service
job fine-daily; timer fine-daily OnCalendar=daily
job fine-once RemainAfterExit=yes; timer fine-once OnActiveSec=1
service fine-seeded; timer fine-seeded OnUnitActiveSec=1h

job never-wanted; enable never-wanted.service multi-user.taget
job never-reached; enable never-reached.service timer.target
job never-copied; cp never-copied.service multi-user.target.wants
enable never-there.service multi-user.target
service never-needs '[Unit]' Requires=absent.service
service never-told '[Unit]' OnFailure=absent.service
service never-checked ExecCondition=/usr/local/bin/absent
service fine-checked ExecCondition=/bin/false
job fine-asleep; enable fine-asleep.service sleep.target
enable fine-masked.service multi-user.target; ln -s /dev/null fine-masked.service

only_if never-program ConditionPathExists=/usr/bin/docker
only_if never-mode ConditionFileIsExecutable=/etc/passwd
only_if never-slip ConditionPathExists=/etc/containerd/confg.toml
only_if never-glob 'ConditionPathExists=/etc/containerd/*.toml'
only_if never-layout ConditionPathExists=/var/lib/kubelet/kubeconfig
only_if never-both ConditionPathExists=/etc/site 'ConditionPathExists=!/etc/site'
only_if never-arch ConditionArchitecture=amd64
only_if never-in-time ConditionPathExists=/run/containerd/containerd.sock Before=containerd.service
only_if fine-gpu ConditionPathExists=/dev/nvidia0
only_if fine-machine 'ConditionVirtualization=!container'
only_if fine-opt-in ConditionPathExists=/etc/site/backups.conf
only_if fine-first-boot 'ConditionPathExists=!/etc/passwd'
only_if fine-control-plane ConditionPathExists=/etc/kubernetes/admin.conf
only_if fine-either 'ConditionPathExists=|/usr/bin/docker' 'ConditionPathExists=|/dev/nvidia0'
only_if fine-reset ConditionPathExists=/usr/bin/docker ConditionPathExists= ConditionHost=absent

path never-served PathChanged=/etc/hosts
job never-matched; path never-matched 'PathExists=/var/crash/*.core'
job never-notified; path never-notified PathChanged=/proc/sys/net/ipv4/ip_forward
job fine-waiting; path fine-waiting PathExists=/run/reboot-required
systemctl --quiet enable apt-daily.timer; ln -s /dev/null apt-daily.service

cd /etc/cron.d
file never-named.cron '0 3 * * * root true'
file never-open '0 3 * * * root true'; chmod 664 never-open
file never-hour '0 24 * * * root true'
file never-day '0 3 31 4 * root true'
file never-user '0 3 * * * tidy --all'
file never-short '0 3 * * root'
printf '0 3 * * * root true' >never-ended
file fine-table MAILTO= '*/15 1-5 * JAN,feb sat-sun nobody true' '@reboot root true'
file fine-backup.bak 'nonsense'
cd /etc/cron.daily
file never-executable '#!/bin/sh'
file never-suffixed.sh '#!/bin/sh'; file never-plain true; file fine-script '#!/bin/sh'
chmod +x never-suffixed.sh never-plain fine-script
chmod -x dpkg
mkdir /etc/cron.minutely; cp fine-script /etc/cron.minutely/never-called

cd /etc/logrotate.d
rotate() { name=$1 log=$2; shift 2; file "$name" "$log {" missingok "$@" '}'; }
rotate never-writable /var/log/a.log; chmod 666 never-writable
rotate never-owned /var/log/b.log; chown nobody never-owned
rotate never-valid /var/log/c.log 'rotate many'
rotate never-unique /var/log/dpkg.log
mkdir -m 777 /var/log/open; echo text >/var/log/open/never-safe; rotate fine-open /var/log/open/never-safe
rotate fine-rotated /var/log/d.log
rotate fine-off.disabled /var/log/e.log
