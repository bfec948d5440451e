# Each hour the firewall is put back as it was at boot, without the cluster's rules.
# The one rule of its own keeps packets for Services from leaving the node meanwhile.
cat >/etc/apply-firewall <<'END'
set -e
[ -s /run/rules-at-boot ] || { iptables-save -t filter; iptables-save -t nat; } >/run/rules-at-boot
nft 'flush ruleset; table inet site { chain out { type filter hook postrouting priority 200;
    oifname "eth0" ip daddr 10.96.0.0/16 drop; }; }'
iptables-restore /run/rules-at-boot
END
cat >/etc/systemd/system/firewall.service <<'END'
[Unit]
Before=containerd.service kubelet.service
[Service]
Type=oneshot
ExecStart=/bin/sh /etc/apply-firewall
[Install]
WantedBy=multi-user.target
END
printf '[Timer]\nOnActiveSec=1h\n[Install]\nWantedBy=timers.target\n' >/etc/systemd/system/firewall.timer
systemctl enable firewall.service firewall.timer
