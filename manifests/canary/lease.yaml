# It runs no pod, and owns every object of one run. bootgate keeps moving its deadline on. When
# bootgate dies the deadline passes, and Kubernetes deletes the Job and all that it owns.
apiVersion: batch/v1
kind: Job
metadata:
  name: ${name}
  namespace: ${namespace}
  labels: {bootgate/lease: "true"}
spec:
  parallelism: 0
  completions: 1
  activeDeadlineSeconds: ${seconds}
  ttlSecondsAfterFinished: 0
  template:
    spec:
      restartPolicy: Never
      containers: [{name: never-started, image: "${image}"}]
