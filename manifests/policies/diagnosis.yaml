# Closes the pods that a live diagnosis has started, to see whether policy is enforced.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: closed, namespace: "${namespace}"}
spec:
  podSelector: {}
  policyTypes: [Ingress]
