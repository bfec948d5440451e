# The clients take anything on their first port, and nothing on their second.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
spec:
  podSelector:
    matchLabels: {app: client}
  policyTypes: [Ingress]
  ingress:
    - ports:
        - {protocol: TCP, port: "${port}"}
        - {protocol: UDP, port: "${port}"}
