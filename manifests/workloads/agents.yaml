# What runs on every node of a real cluster, each with the rights that such an agent asks for.
apiVersion: v1
kind: Pod
spec:
  terminationGracePeriodSeconds: 2
  hostNetwork: true
  hostPID: true
  hostIPC: true
  containers:
    - name: network
      image: probe
      args: [serve]
      securityContext:
        capabilities: {add: [NET_ADMIN, NET_RAW]}
      volumeMounts:
        - {name: xtables-lock, mountPath: /run/xtables.lock}
    - name: exporter
      image: probe
      args: [serve]
      securityContext:
        runAsUser: 65534
        runAsGroup: 65534
        readOnlyRootFilesystem: true
        capabilities: {drop: [ALL]}
      volumeMounts:
        - {name: root, mountPath: /host/root, readOnly: true, mountPropagation: HostToContainer}
        - {name: proc, mountPath: /host/proc, readOnly: true}
        - {name: sys, mountPath: /host/sys, readOnly: true}
    - name: collector
      image: probe
      args: [serve]
      securityContext:
        capabilities: {drop: [ALL]}
      volumeMounts:
        - {name: log-links, mountPath: /var/log/containers, readOnly: true}
        - {name: logs, mountPath: "${logs}", readOnly: true}
        - {name: runtime, mountPath: /run/runtime.sock}
        - {name: pod-resources, mountPath: /pod-resources}
        - {name: device-plugins, mountPath: /device-plugins}
    - name: privileged
      image: probe
      args: [serve]
      securityContext: {privileged: true}
  volumes:
    - {name: xtables-lock, hostPath: {path: /run/xtables.lock, type: FileOrCreate}}
    - {name: root, hostPath: {path: /}}
    - {name: proc, hostPath: {path: /proc}}
    - {name: sys, hostPath: {path: /sys}}
    - {name: log-links, hostPath: {path: /var/log/containers}}
    - {name: logs, hostPath: {path: "${logs}"}}
    - {name: runtime, hostPath: {path: "${runtime}", type: Socket}}
    - {name: pod-resources, hostPath: {path: "${kubelet}/pod-resources"}}
    # The kubelet has this one here, wherever its other files are.
    - {name: device-plugins, hostPath: {path: /var/lib/kubelet/device-plugins}}
