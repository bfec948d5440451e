# kind applies this file to every cluster. No scenario needs volumes, so nothing provisions them.
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata:
  name: standard
provisioner: kubernetes.io/no-provisioner
