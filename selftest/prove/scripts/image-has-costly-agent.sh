# It holds 300 MB, and computes for a third of the time.
cat >/usr/local/sbin/scanner <<'AGENT'
#!/bin/bash
for part in {1..30}; do printf -v "index$part" '%10000000s' ''; done
echo scanning
while sleep 0.6; do timeout 0.3 sh -c 'while :; do :; done'; done
AGENT
chmod 755 /usr/local/sbin/scanner
cat >/etc/systemd/system/scanner.service <<'UNIT'
[Service]
ExecStart=/usr/local/sbin/scanner
[Install]
WantedBy=multi-user.target
UNIT
systemctl enable scanner
