#!/bin/sh
# A sound node as other projects build it: for a machine, with a registry at hand.
set -eu
cd /etc/systemd/system

# The packages' own kubelet unit, which waits for the network and turns swap off.
rm kubelet.service multi-user.target.wants/kubelet.service
cat >/usr/lib/systemd/system/kubelet.service <<'END'
[Unit]
Wants=network-online.target
After=network-online.target
Requires=systemd-modules-load.service
[Service]
ExecStartPre=/usr/sbin/swapoff -a
ExecStartPre=/usr/sbin/modprobe br_netfilter
ExecStart=/usr/bin/kubelet
Restart=always
RestartSec=10
StartLimitInterval=0
[Install]
WantedBy=multi-user.target
END
printf '[Match]\nName=e*\n[Network]\nDHCP=yes\n' >/etc/systemd/network/50-uplink.network

# containerd with its default OOM setting, a pause image that it has yet to pull, and a data folder.
mkdir /data
mv /var/lib/containerd /data/
sed -i -e /restrict_oom_score_adj/d -e 's|sandbox_image = .*|sandbox_image = "example.test/pause:9"|' \
    -e '1a root = "/data/containerd"' /etc/containerd/config.toml

# A rule loader that, like auditctl, first looks for CAP_AUDIT_CONTROL.
cat >/usr/local/sbin/load-rules <<'END'
#!/bin/bash
while read -r name value; do [[ $name != CapEff: ]] || held=$((0x$value >> 30 & 1)); done </proc/$$/status
((held)) || { echo "You must be root to run this program."; exit 4; }
END
chmod 755 /usr/local/sbin/load-rules
printf '[Service]\nType=oneshot\nExecStart=load-rules\n[Install]\nWantedBy=multi-user.target\n' >rules.service

# A firewall that starts from a clean slate, and a console that says nothing.
printf 'flush ruleset\n' >/etc/nftables.conf
printf '[Manager]\nShowStatus=no\n' >>/etc/systemd/system.conf
systemctl enable kubelet rules nftables systemd-networkd systemd-networkd-wait-online

# Nothing of kind's or bootgate's, and few of the programs that Kubernetes does without.
rm -r /kind /usr/local/lib/bootgate /usr/local/bin/crictl
cd /usr/bin
rm awk cat curl cut date find findmnt grep head ip ls pgrep ps readlink sed setpriv sha256sum \
    sleep sort ss stat tail tar timeout tr wc xargs rm
