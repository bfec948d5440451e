# Answers the kubelet's probes and hooks, and notes each in its journal. A test adds which ones.
apiVersion: v1
kind: Pod
spec:
  terminationGracePeriodSeconds: 30
  containers:
    - name: main
      image: probe
      args: [serve, "-port=${port}", -checks]
