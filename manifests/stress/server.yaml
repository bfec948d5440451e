# Takes one of each thing that a node has to give back: mounts, a port of its own, an exec.
apiVersion: v1
kind: Pod
spec:
  terminationGracePeriodSeconds: 2
  containers:
    - name: echo
      image: probe
      args: [serve, "-port=${port}"]
      ports:
        - containerPort: ${port}
          hostPort: ${port}
      lifecycle:
        postStart: {exec: {command: [/probe, note, hook]}}
      volumeMounts:
        - {name: memory, mountPath: /memory}
        - {name: disk, mountPath: /part, subPath: part}
  volumes:
    - {name: memory, emptyDir: {medium: Memory}}
    - {name: disk, emptyDir: {}}
