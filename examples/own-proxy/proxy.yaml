# Services as part of a CNI: kube-proxy under the CNI's own name, with no help from kubeadm.
apiVersion: v1
kind: ServiceAccount
metadata: {name: routed-proxy, namespace: kube-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: routed-proxy}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "system:node-proxier"}
subjects: [{kind: ServiceAccount, name: routed-proxy, namespace: kube-system}]
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: routed-proxy, namespace: kube-system}
spec:
  selector:
    matchLabels: {app: routed-proxy}
  template:
    metadata:
      labels: {app: routed-proxy}
    spec:
      serviceAccountName: routed-proxy
      hostNetwork: true
      tolerations: [{operator: Exists}]
      containers:
        - name: proxy
          image: ${kube_proxy_image}
          command:
            - /usr/local/bin/kube-proxy
            - --proxy-mode=nftables
            - --cluster-cidr=${pod_subnet}
            - --hostname-override=$(NODE_NAME)
            # The size of the table is the host's.
            - --conntrack-max-per-core=0
          env:
            - {name: NODE_NAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
            # Nothing leads to the API's Service until this pod has run.
            - {name: KUBERNETES_SERVICE_HOST, value: "${api_host}"}
            - {name: KUBERNETES_SERVICE_PORT, value: "${api_port}"}
          securityContext: {privileged: true}
