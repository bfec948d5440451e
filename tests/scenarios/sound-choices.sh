#!/bin/sh
# A sound image whose site has chosen much that the scenarios could trip over.
set -eu
mkdir -p /etc/site/kubelet /etc/kubernetes/manifests /etc/cron.d
cd /etc/systemd/system
mkdir -p containerd.service.d

# As on Flatcar, a variable names the file. The one in the usual place is not in use.
mv /etc/containerd/config.toml /etc/site/containerd.toml
sed 's/SystemdCgroup = true/SystemdCgroup = false/' /etc/site/containerd.toml >/etc/containerd/config.toml
cat >containerd.service.d/site.conf <<'END'
[Service]
Environment=CONFIG=/etc/site/containerd.toml
ExecStart=
ExecStart=/usr/bin/containerd --config ${CONFIG}
END

cat >/etc/site/kubelet/site.conf <<'END'
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
containerLogMonitorInterval: 1h
END
echo 'KUBELET_EXTRA_ARGS=--config-dir=/etc/site/kubelet' >/etc/default/kubelet

echo '0 3 * * * root find /var/tmp -mtime +7 -delete; apt-get clean' >/etc/cron.d/tidy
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
