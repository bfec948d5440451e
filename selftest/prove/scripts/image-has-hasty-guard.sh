# It blames the kubelet for any process with many threads, and for a disk that is nearly full.
cat >/usr/local/sbin/node-guard <<'AGENT'
#!/bin/sh
is_unwell() {
    grep -qsE '^Threads:\s+[4-9][0-9]{2}' /proc/[0-9]*/status ||
        df /var/lib/kubelet | grep -q ' 9[3-9]%'
}
while sleep 0.2; do
    is_unwell || continue
    echo 'the node is unwell'
    systemctl restart kubelet
    # Only once each time, so that the kubelet can still remove the pod.
    while is_unwell; do sleep 0.2; done
done
AGENT
chmod 755 /usr/local/sbin/node-guard
cat >/etc/systemd/system/node-guard.service <<'UNIT'
[Service]
ExecStart=/usr/local/sbin/node-guard
[Install]
WantedBy=multi-user.target
UNIT
systemctl enable node-guard
