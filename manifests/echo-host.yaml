# Echoes on the node's own network, so it needs no CNI.
apiVersion: v1
kind: Pod
spec:
  hostNetwork: true
  terminationGracePeriodSeconds: 2
  containers:
    - name: echo
      image: probe
      args: [serve, "-port=${port}", "-reply=${reply}"]
