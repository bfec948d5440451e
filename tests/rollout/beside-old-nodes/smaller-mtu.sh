#!/bin/sh
# Its nodes agree with each other on a smaller MTU, and drop the larger frames of old ones.
cat >/etc/systemd/system/uplink.service <<'END'
[Unit]
Before=containerd.service kubelet.service
[Service]
Type=oneshot
RemainAfterExit=yes
ExecStart=ip link set eth0 mtu 1300
[Install]
WantedBy=multi-user.target
END
systemctl enable uplink.service
