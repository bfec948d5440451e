# Follows base.sh, and removes the programs that kindest/node lacks.
dpkg --purge --force-depends ipset socat openssh-server openssh-sftp-server >/dev/null
SUDO_FORCE_REMOVE=yes dpkg --purge sudo >/dev/null
