#!/bin/sh
# An image with made-up secrets, each in a form that no pattern knows. No output may hold PLANTED.
set -eu
cd /etc/systemd/system
mkdir -p kubelet.service.d /etc/site /etc/kubernetes/manifests

printf 'ZONE=PLANTEDa\nLINES="one\nPLANTEDB=two"\n' >/etc/site/variables
cat >kubelet.service.d/50-site.conf <<'END'
[Service]
EnvironmentFile=/etc/site/variables
Environment=RACK=PLANTEDc \
    "ROW=PLANTEDd e"
END
cat >kubelet.service.d/60-private.conf <<'END'
# PLANTEDf
[Service]
ExecStartPost=-/bin/true PLANTEDg --zone=PLANTEDh
END
printf '# PLANTEDi\nnet.ipv4.tcp_keepalive_time = 600\n' >/etc/sysctl.d/70-private.conf
cat >>/etc/containerd/config.toml <<'END'
# PLANTEDj
[plugins."io.containerd.grpc.v1.cri".registry.headers]
  x-zone = ["PLANTEDk"]
END

cat >/usr/local/bin/enrol <<'END'
#!/bin/sh
rm -f /tmp/PLANTEDl
iptables -A INPUT -p tcp --dport 9999 -m comment --comment PLANTEDm -j DROP
echo "cannot enrol in $ZONE and $RACK"
exit 1
END
cat >broken-enrol.service <<'END'
[Service]
Type=oneshot
EnvironmentFile=/etc/site/variables
Environment=RACK=PLANTEDn
ExecStart=/usr/local/bin/enrol
[Install]
WantedBy=multi-user.target
END
systemctl --quiet enable broken-enrol.service
chmod 600 kubelet.service.d/60-private.conf /etc/sysctl.d/70-private.conf /etc/containerd/config.toml
chmod 700 /usr/local/bin/enrol

pause=$(sed -n 's/.*sandbox_image = "\(.*\)"/\1/p' /etc/containerd/config.toml)
cat >/etc/kubernetes/manifests/exporter.yaml <<END
apiVersion: v1
kind: Pod
metadata: {name: kube-proxy-exporter, namespace: kube-system, annotations: {zone: PLANTEDo}}
spec:
  hostNetwork: true
  containers:
    - name: exporter
      image: $pause
      imagePullPolicy: Never
      env: [{name: ZONE, value: PLANTEDp}]
      readinessProbe: {exec: {command: [/PLANTEDq, PLANTEDr]}}
END
