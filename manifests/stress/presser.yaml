# Has no limit, so that only the node's hold it back.
apiVersion: v1
kind: Pod
spec:
  terminationGracePeriodSeconds: 2
  containers:
    - name: echo
      image: probe
      args: [serve, "-port=${port}"]
      volumeMounts:
        - {name: scratch, mountPath: /scratch}
  volumes:
    - {name: scratch, emptyDir: {}}
