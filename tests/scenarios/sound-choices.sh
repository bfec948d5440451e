#!/bin/sh
# A sound image whose site has chosen much that the scenarios could trip over.
set -eu
mkdir -p /etc/site/kubelet /etc/kubernetes/manifests /etc/cron.d
cd /etc/systemd/system
mkdir -p containerd.service.d

# A script names the file, through a variable of the unit's. The usual one is not in use.
mv /etc/containerd/config.toml /etc/site/containerd.toml
sed 's/SystemdCgroup = true/SystemdCgroup = false/' /etc/site/containerd.toml >/etc/containerd/config.toml
cat >containerd.service.d/site.conf <<'END'
[Service]
Environment=CONFIG=/etc/site/containerd.toml
ExecStart=
ExecStart=/usr/local/bin/start-containerd
END
printf '#!/bin/sh\nexec containerd \\\n  --config "$CONFIG"\n' |
    install /dev/stdin /usr/local/bin/start-containerd

cat >/etc/site/kubelet/site.conf <<'END'
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
containerLogMonitorInterval: 1h
resolvConf: /etc/site/resolv.conf
END
# The site's own DNS server is not here.
echo 'nameserver 192.0.2.53' >/etc/site/resolv.conf
echo 'KUBELET_EXTRA_ARGS=--config-dir=/etc/site/kubelet' >/etc/default/kubelet

# An update in the middle of a run would be felt, whatever calls it.
printf '#!/bin/sh\ncrictl rm --force --all\n' | tee /usr/bin/apt-get /usr/bin/dnf-3 >/dev/null
chmod 755 /usr/bin/apt-get /usr/bin/dnf-3
ln -s dnf-3 /usr/bin/dnf
printf '#!/bin/sh -e\ndnf -y upgrade\n' | install /dev/stdin /usr/local/bin/weekly
printf '[Service]\nType=oneshot\nPrivateTmp=yes\nExecStart=/usr/local/bin/weekly\n' >weekly.service
printf '[Timer]\nOnActiveSec=1w\n[Install]\nWantedBy=timers.target\n' >weekly.timer
systemctl --quiet enable weekly.timer
cat >/etc/cron.d/tidy <<'END'
0 3 * * * root find /var/tmp -mtime +7 -delete; btrfs scrub start /
0 4 * * * root find /var/tmp -mtime +7 -delete; /usr/bin/apt-get -y upgrade
END
printf '[Service]\nExecStart=sleep infinity\n[Install]\nWantedBy=multi-user.target\n' >cron.service
systemctl --quiet enable cron.service

# A machine would pull its image.
cat >/etc/kubernetes/manifests/site-agent.yaml <<'END'
apiVersion: v1
kind: Pod
metadata: {name: site-agent, namespace: kube-system}
spec:
  hostNetwork: true
  containers: [{name: agent, image: registry.example.com/site/agent:1}]
END
