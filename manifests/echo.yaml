# Echoes on the pod network.
apiVersion: v1
kind: Pod
spec:
  terminationGracePeriodSeconds: 2
  containers:
    - name: echo
      image: probe
      args: [serve, "-port=${port}", "-reply=${reply}"]
