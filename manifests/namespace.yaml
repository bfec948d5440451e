apiVersion: v1
kind: Namespace
metadata:
  name: ${name}
  labels: ${labels}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: default
  namespace: ${name}
