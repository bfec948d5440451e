# kube-router with only its NetworkPolicy controller on, since flannel enforces no policy.
apiVersion: v1
kind: ServiceAccount
metadata: {name: kube-router, namespace: kube-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: kube-router}
rules:
  - apiGroups: [""]
    resources: [endpoints, namespaces, nodes, pods, services]
    verbs: &read [get, list, watch]
  - {apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: *read}
  - {apiGroups: [networking.k8s.io], resources: [networkpolicies], verbs: *read}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: kube-router}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: kube-router}
subjects: [{kind: ServiceAccount, name: kube-router, namespace: kube-system}]
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: kube-router, namespace: kube-system}
spec:
  selector:
    matchLabels: {k8s-app: kube-router}
  template:
    metadata:
      labels: {k8s-app: kube-router}
    spec:
      serviceAccountName: kube-router
      priorityClassName: system-node-critical
      hostNetwork: true
      tolerations: [{operator: Exists, effect: NoSchedule}]
      volumes:
        - {name: modules, hostPath: {path: /lib/modules}}
        - {name: iptables-lock, hostPath: {path: /run/xtables.lock, type: FileOrCreate}}
      containers:
        - name: kube-router
          image: ${image}
          command:
            - /usr/local/bin/kube-router
            - --run-firewall=true
            - --run-router=false
            - --run-service-proxy=false
            - --enable-cni=false
            - --service-cluster-ip-range=${service_subnet}
          env:
            - {name: NODE_NAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
          resources:
            requests: {cpu: 100m}
          # Not privileged: that would let it write the host's sysctls from a container node.
          securityContext:
            capabilities: {add: [NET_ADMIN, NET_RAW]}
          readinessProbe:
            httpGet: {port: 20244, path: /healthz}
            periodSeconds: 2
            timeoutSeconds: 5
          volumeMounts:
            - {name: modules, mountPath: /lib/modules, readOnly: true}
            - {name: iptables-lock, mountPath: /run/xtables.lock}
