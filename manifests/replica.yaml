# One pod that needs the controller manager and the scheduler, and no network.
apiVersion: apps/v1
kind: ReplicaSet
spec:
  replicas: 1
  selector:
    matchLabels: {replica: "${label}"}
  template:
    metadata:
      labels: {replica: "${label}"}
    spec:
      hostNetwork: true
      terminationGracePeriodSeconds: 0
      tolerations: [{operator: Exists}]
      containers:
        - {name: idle, image: "${image}", imagePullPolicy: Never, args: [note, -takes=1h, idle]}
