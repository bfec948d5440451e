# The marker is under /run, so the second boot moves the folder again, onto a full one.
mkdir -p /var/lib/kubelet /var/data
cat >/etc/move-kubelet-folder <<'END'
set -e
[ -e /run/moved ] || mv /var/lib/kubelet /var/data/
touch /run/moved
mkdir -p /var/lib/kubelet
mount --bind /var/data/kubelet /var/lib/kubelet
END
cat >/etc/systemd/system/second-disk.service <<'END'
[Unit]
DefaultDependencies=no
After=local-fs.target
Before=sysinit.target kubelet.service
[Service]
Type=oneshot
RemainAfterExit=yes
ExecStart=/bin/sh /etc/move-kubelet-folder
[Install]
WantedBy=multi-user.target
RequiredBy=kubelet.service
END
systemctl enable second-disk.service
