# Only pods in namespaces with the labels `allowed` may reach the pods with the labels `server`.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
spec:
  podSelector:
    matchLabels: ${server}
  policyTypes: [Ingress]
  ingress:
    - from:
        - namespaceSelector:
            matchLabels: ${allowed}
