# Two sidecars with startup probes, in a pod that restarts nothing else. The second gets one try.
apiVersion: v1
kind: Pod
spec:
  restartPolicy: Never
  terminationGracePeriodSeconds: 2
  initContainers:
    - name: steady
      image: probe
      restartPolicy: Always
      args: [serve, "-port=${port}", -checks]
      startupProbe:
        httpGet: {port: "${http_port}", path: /steady}
        periodSeconds: 1
        timeoutSeconds: 10
        failureThreshold: 300
    - name: shaky
      image: probe
      restartPolicy: Always
      args: [serve]
      startupProbe:
        httpGet: {port: "${http_port}", path: /shaky}
        periodSeconds: 1
        timeoutSeconds: 10
        failureThreshold: 1
  containers:
    - {name: main, image: probe, args: [serve]}
