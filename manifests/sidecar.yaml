# A sidecar with a startup probe, an init container that waits for it, and a main container that
# takes a moment to stop.
apiVersion: v1
kind: Pod
spec:
  terminationGracePeriodSeconds: 30
  initContainers:
    - name: sidecar
      image: probe
      restartPolicy: Always
      args: [serve, "-port=${port}", -checks]
      startupProbe:
        httpGet: {port: "${http_port}", path: /startup}
        periodSeconds: 1
        timeoutSeconds: 10
        failureThreshold: 300
    - {name: setup, image: probe, args: [note, setup]}
  containers:
    - {name: main, image: probe, args: [serve, -linger=2s]}
