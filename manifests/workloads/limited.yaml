apiVersion: v1
kind: Pod
spec:
  terminationGracePeriodSeconds: 2
  containers:
    - name: unlimited
      image: probe
      args: [serve]
      resources:
        requests: {cpu: 60m}
    - name: memory
      image: probe
      args: [serve]
      resources:
        requests: {cpu: 10m, memory: 16Mi}
        limits: {memory: 64Mi}
    - name: cpu
      image: probe
      args: [serve]
      resources:
        requests: {cpu: 10m}
        limits: {cpu: 200m}
