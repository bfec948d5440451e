# Ends by itself, at once.
apiVersion: v1
kind: Pod
spec:
  restartPolicy: Never
  containers:
    - {name: job, image: probe, args: [note, job]}
