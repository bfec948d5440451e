# Two init containers, then the main one.
apiVersion: v1
kind: Pod
spec:
  terminationGracePeriodSeconds: 2
  initContainers:
    - {name: first, image: probe, args: [note, -takes=1s, first]}
    - {name: second, image: probe, args: [note, second]}
  containers:
    - {name: main, image: probe, args: [serve, "-port=${port}"]}
