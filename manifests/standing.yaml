# Echoes, and keeps trying what its rounds file lists.
apiVersion: v1
kind: Pod
spec:
  terminationGracePeriodSeconds: 2
  volumes:
    - {name: scratch, emptyDir: {}}
  containers:
    - name: echo
      image: probe
      args: [stand, "-port=${port}", "-reply=${reply}"]
      resources: {requests: {cpu: 25m}}
      volumeMounts:
        - {name: scratch, mountPath: /scratch}
