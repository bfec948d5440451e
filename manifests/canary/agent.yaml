# The way into a canary node. The probe moves into the node's mounts, and answers over `exec`.
apiVersion: v1
kind: Pod
metadata:
  name: ${name}
  namespace: ${namespace}
spec:
  nodeName: ${node}
  tolerations: [{operator: Exists}]
  hostNetwork: true
  hostPID: true
  hostIPC: true
  automountServiceAccountToken: false
  enableServiceLinks: false
  terminationGracePeriodSeconds: 5
  activeDeadlineSeconds: ${seconds}
  containers:
    - name: agent
      image: ${image}
      imagePullPolicy: ${pull}
      command: [/probe, lodge]
      args: ${leftovers}
      env: [{name: BOOTGATE_NAMESPACE, value: "${namespace}"}]
      resources:
        requests: {cpu: 20m, memory: 32Mi}
      securityContext: {privileged: true}
      terminationMessagePolicy: FallbackToLogsOnError
      volumeMounts: [{name: state, mountPath: /state}]
  volumes:
    - {name: state, emptyDir: {}}
