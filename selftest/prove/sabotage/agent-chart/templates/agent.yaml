# An add-on that keeps its state in a folder which the node image must provide.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: {{ .Release.Name }}
spec:
  selector:
    matchLabels: {app: {{ .Release.Name }}}
  template:
    metadata:
      labels: {app: {{ .Release.Name }}}
    spec:
      initContainers: [{name: greet, image: probe, args: [say, unpublished-log]}]
      containers:
        - name: {{ .Release.Name }}
          image: probe
          args: [serve, -reply=unpublished-argument]
          env: [{name: MODE, value: unpublished-variable}]
          resources:
            requests: {cpu: 5m}
          volumeMounts: [{name: state, mountPath: /state}]
      volumes:
        - name: state
          hostPath: {path: /run/{{ .Release.Name }}, type: Directory}
