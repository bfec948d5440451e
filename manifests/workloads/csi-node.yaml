# A storage driver on one node. `kubelet` is the kubelet's root directory.
apiVersion: v1
kind: Pod
spec:
  terminationGracePeriodSeconds: 2
  containers:
    - name: driver
      image: probe
      args: [csi, "-name=${driver}", "-socket=/registry/${driver}.sock"]
      securityContext: {privileged: true}
      volumeMounts:
        - {name: pods, mountPath: "${kubelet}/pods", mountPropagation: Bidirectional}
        - {name: registry, mountPath: /registry}
  volumes:
    - {name: pods, hostPath: {path: "${kubelet}/pods", type: Directory}}
    - {name: registry, hostPath: {path: "${kubelet}/plugins_registry", type: Directory}}
