#!/bin/sh
# The folder is made at the first boot alone, and a reboot empties /run.
cat >/etc/systemd/system/prepare-node.service <<'UNIT'
[Unit]
ConditionPathExists=!/var/lib/node-prepared

[Service]
Type=oneshot
ExecStart=/bin/sh -c 'mkdir -m 755 /run/node-metrics && touch /var/lib/node-prepared'

[Install]
WantedBy=multi-user.target
UNIT
systemctl enable prepare-node.service
