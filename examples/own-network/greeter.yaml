# `probe` is bootgate's own image. The test fills in ${reply}, and bootgate the name and ${port}.
apiVersion: v1
kind: Pod
spec:
  terminationGracePeriodSeconds: 1
  containers:
    - name: greeter
      image: probe
      args: [serve, "-port=${port}", "-reply=${reply}"]
