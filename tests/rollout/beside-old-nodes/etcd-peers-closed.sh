#!/bin/sh
# One control plane never uses etcd's peer port.
cat >/etc/systemd/system/firewall.service <<'END'
[Unit]
Before=containerd.service kubelet.service
[Service]
Type=oneshot
RemainAfterExit=yes
ExecStart=iptables -w -A INPUT ! -i lo -p tcp --dport 2380 -j DROP
[Install]
WantedBy=multi-user.target
END
systemctl enable firewall.service
