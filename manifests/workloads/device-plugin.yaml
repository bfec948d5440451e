# A device plugin on one node. Plugins use this folder wherever the kubelet's root directory is.
apiVersion: v1
kind: Pod
spec:
  terminationGracePeriodSeconds: 2
  containers:
    - name: plugin
      image: probe
      args: [devices, "-resource=${resource}", "-socket=/plugins/${socket}"]
      volumeMounts:
        - {name: plugins, mountPath: /plugins}
  volumes:
    - {name: plugins, hostPath: {path: /var/lib/kubelet/device-plugins, type: Directory}}
