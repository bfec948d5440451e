# flanneld over VXLAN. Its init containers put the plugin and the network's configuration on
# each node.
apiVersion: v1
kind: Namespace
metadata:
  name: kube-flannel
  labels: {pod-security.kubernetes.io/enforce: privileged}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: flannel, namespace: kube-flannel}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: flannel}
rules:
  - {apiGroups: [""], resources: [nodes], verbs: [get, list, watch]}
  - {apiGroups: [""], resources: [nodes/status], verbs: [patch]}
  - {apiGroups: [""], resources: [pods], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: flannel}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: flannel}
subjects: [{kind: ServiceAccount, name: flannel, namespace: kube-flannel}]
---
apiVersion: v1
kind: ConfigMap
metadata: {name: kube-flannel-cfg, namespace: kube-flannel}
data:
  net-conf.json: ${network}
  cni-conf.json: |
    {"cniVersion": "0.3.1", "name": "cbr0", "plugins": [
      {"type": "flannel", "delegate": {"isDefaultGateway": true, "hairpinMode": true}},
      {"type": "portmap", "capabilities": {"portMappings": true}}
    ]}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: kube-flannel-ds, namespace: kube-flannel}
spec:
  selector:
    matchLabels: {app: flannel}
  template:
    metadata:
      labels: {app: flannel}
    spec:
      serviceAccountName: flannel
      priorityClassName: system-node-critical
      hostNetwork: true
      # A node is NotReady until this pod has run on it.
      tolerations: [{operator: Exists, effect: NoSchedule}]
      volumes:
        - {name: settings, configMap: {name: kube-flannel-cfg}}
        - {name: plugins, hostPath: {path: /opt/cni/bin}}
        - {name: networks, hostPath: {path: /etc/cni/net.d}}
        - {name: lease, hostPath: {path: /run/flannel}}
        - {name: iptables-lock, hostPath: {path: /run/xtables.lock, type: FileOrCreate}}
      initContainers:
        - name: install-cni-plugin
          image: ${plugin_image}
          command: [cp, -f, /flannel, /opt/cni/bin/flannel]
          volumeMounts: [{name: plugins, mountPath: /opt/cni/bin}]
        - name: install-cni
          image: ${image}
          command:
            [/opt/bin/install-conf, /etc/kube-flannel/cni-conf.json, /etc/cni/net.d/10-flannel.conflist]
          volumeMounts:
            - {name: settings, mountPath: /etc/kube-flannel}
            - {name: networks, mountPath: /etc/cni/net.d}
      containers:
        - name: kube-flannel
          image: ${image}
          command: [/opt/bin/flanneld, --kube-subnet-mgr, --ip-masq, --healthz-port=8081]
          resources:
            requests: {cpu: 100m}
          env:
            - {name: POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
            - {name: POD_NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
          securityContext:
            capabilities: {add: [NET_ADMIN, NET_RAW]}
          readinessProbe:
            httpGet: {port: 8081, path: /readyz}
            periodSeconds: 2
            timeoutSeconds: 5
          volumeMounts:
            - {name: settings, mountPath: /etc/kube-flannel}
            - {name: lease, mountPath: /run/flannel}
            - {name: iptables-lock, mountPath: /run/xtables.lock}
