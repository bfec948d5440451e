# For each container that starts, the agent keeps a process, a mount, an open file and 4 MB.
cat >/usr/local/sbin/pod-auditor <<'AGENT'
#!/bin/bash
while read -r event; do
    [[ $event = */tasks/start* ]] || continue
    place=$(mktemp -d /run/pod-auditor.XXXXXX)
    mount -t tmpfs -o size=64k audit "$place"
    exec {record}>"$place/record"
    sleep infinity {record}>&- &
    printf -v "notes$record" '%4000000s' ''
    echo "audited $place"
done < <(ctr --namespace k8s.io events)
AGENT
chmod 755 /usr/local/sbin/pod-auditor
cat >/etc/systemd/system/pod-auditor.service <<'UNIT'
[Unit]
After=containerd.service
[Service]
ExecStart=/usr/local/sbin/pod-auditor
Restart=always
RestartSec=2
MemoryMax=1G
[Install]
WantedBy=multi-user.target
UNIT
systemctl enable pod-auditor
