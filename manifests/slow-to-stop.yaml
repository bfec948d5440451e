# Goes on for a while after SIGTERM. It opens no port, so nothing but the kubelet keeps a second
# copy from running beside it.
apiVersion: v1
kind: Pod
spec:
  hostNetwork: true
  terminationGracePeriodSeconds: 30
  containers:
    - name: slow
      image: probe
      args: [serve, "-linger=8s", "-reply=${reply}"]
