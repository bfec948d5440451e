# A network with no tunnel: flanneld gives each node a plain route to the others' pods.
apiVersion: v1
kind: ServiceAccount
metadata: {name: routed, namespace: kube-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: routed}
rules:
  - {apiGroups: [""], resources: [nodes], verbs: [get, list, watch]}
  - {apiGroups: [""], resources: [nodes/status], verbs: [patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: routed}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: routed}
subjects: [{kind: ServiceAccount, name: routed, namespace: kube-system}]
---
apiVersion: v1
kind: ConfigMap
metadata: {name: routed, namespace: kube-system}
data:
  net-conf.json: '{"Network": "10.244.0.0/16", "Backend": {"Type": "host-gw"}}'
  # Starts flanneld, and describes this node's bridge once its range is known.
  start.sh: |
    (
      until grep -qs FLANNEL_SUBNET /run/flannel/subnet.env; do sleep 1; done
      . /run/flannel/subnet.env
      echo '{"cniVersion": "0.3.1", "name": "routed", "type": "bridge",
        "isDefaultGateway": true, "hairpinMode": true,
        "ipam": {"type": "host-local", "subnet": "'"${FLANNEL_SUBNET%.*}.0/24"'"}}' >/cni/10-routed.conf
    ) &
    exec /opt/bin/flanneld --kube-subnet-mgr --ip-masq
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: routed, namespace: kube-system}
spec:
  selector:
    matchLabels: {app: routed}
  template:
    metadata:
      labels: {app: routed}
    spec:
      serviceAccountName: routed
      hostNetwork: true
      tolerations: [{operator: Exists}]
      volumes:
        - {name: settings, configMap: {name: routed}}
        - {name: networks, hostPath: {path: /etc/cni/net.d}}
      containers:
        - name: routed
          image: ghcr.io/flannel-io/flannel:v0.28.9
          command: [sh, /etc/kube-flannel/start.sh]
          env: [{name: NODE_NAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}]
          securityContext:
            capabilities: {add: [NET_ADMIN, NET_RAW]}
          volumeMounts:
            - {name: settings, mountPath: /etc/kube-flannel}
            - {name: networks, mountPath: /cni}
