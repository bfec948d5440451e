apiVersion: storage.k8s.io/v1
kind: CSIDriver
metadata:
  name: ${driver}
spec:
  attachRequired: false
  volumeLifecycleModes: [Ephemeral]
