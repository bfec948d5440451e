# One on each node. Like a DaemonSet's pod it stays through a drain, and so sees all of every step.
apiVersion: v1
kind: Pod
metadata:
  labels: {app: client, bootgate/stays: "true"}
spec:
  terminationGracePeriodSeconds: 1
  volumes:
    - {name: data, emptyDir: {}}
  containers:
    - name: echo
      image: probe
      args: [serve, "-port=${port}"]
      resources: {requests: {cpu: 50m}}
      volumeMounts:
        - {name: data, mountPath: /data}
