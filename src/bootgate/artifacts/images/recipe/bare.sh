# Follows base.sh, and removes the programs that kindest/node lacks.
dpkg --purge --force-depends ipset socat openssh-server openssh-sftp-server >/dev/null
SUDO_FORCE_REMOVE=yes dpkg --purge sudo >/dev/null
dpkg --purge --force-depends dbus dbus-bin dbus-daemon dbus-session-bus-common \
    dbus-system-bus-common >/dev/null
# Nor does it start more than the journal: no logind, no timers and no clean-up of /tmp.
rm -f /etc/systemd/system/*.wants/* /usr/lib/systemd/system/sysinit.target.wants/systemd-tmpfiles-setup.service
for target in basic local-fs multi-user; do rm -f /usr/lib/systemd/system/$target.target.wants/*; done
