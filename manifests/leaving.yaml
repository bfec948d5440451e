# Notes its preStop hook and its signal, and then needs a while to end.
apiVersion: v1
kind: Pod
spec:
  priorityClassName: ${priority_class}
  terminationGracePeriodSeconds: ${seconds}
  containers:
    - name: leaving
      image: probe
      args: [serve, "-port=${port}", "-linger=${takes}s"]
      lifecycle:
        preStop: {exec: {command: [/probe, note, hook]}}
