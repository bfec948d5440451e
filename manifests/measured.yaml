# An ordinary pod with limits and scratch space. What it really gets is compared with a baseline.
apiVersion: v1
kind: Pod
spec:
  terminationGracePeriodSeconds: 1
  containers:
    - name: main
      image: probe
      args: [serve, "-port=${port}", -reply=measured]
      resources:
        requests: {cpu: 50m, memory: 16Mi}
        # So high that it never bites: on cgroup v1, runc cannot freeze a process that is throttled.
        limits: {cpu: "2", memory: 128Mi}
      volumeMounts:
        - {name: disk, mountPath: /disk}
        - {name: memory, mountPath: /memory}
  volumes:
    - {name: disk, emptyDir: {}}
    - {name: memory, emptyDir: {medium: Memory}}
