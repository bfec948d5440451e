# The pods with the labels `server` take one TCP port, from anywhere, and nothing else.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
spec:
  podSelector:
    matchLabels: ${server}
  policyTypes: [Ingress]
  ingress:
    - ports: [{protocol: TCP, port: "${port}"}]
