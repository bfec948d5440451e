# CoreDNS 1.8.1 and later list EndpointSlices, which kubeadm before 1.23 does not always allow.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: bootgate-coredns}
rules:
  - {apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: [list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: bootgate-coredns}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: bootgate-coredns}
subjects: [{kind: ServiceAccount, name: coredns, namespace: kube-system}]
