# The pods with the labels `client` may reach only pods with the labels `allowed`.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
spec:
  podSelector:
    matchLabels: ${client}
  policyTypes: [Egress]
  egress:
    - to:
        - podSelector:
            matchLabels: ${allowed}
