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
      hostNetwork: true
      hostPID: true
      tolerations: [{operator: Exists}]
      securityContext: {runAsUser: 65534, runAsGroup: 65534}
      containers:
        - name: exporter
          image: {{ .Values.image }}
          command: [/usr/bin/prometheus-node-exporter]
          args:
            - --web.listen-address=:{{ .Values.port }}
            - --path.sysfs=/host/sys
            - --collector.disable-defaults
            - --collector.cpu
            - --collector.loadavg
            - --collector.meminfo
            - --collector.netdev
            {{- if .Values.textfileFolder }}
            - --collector.textfile
            - --collector.textfile.directory=/textfile
            {{- end }}
          readinessProbe:
            httpGet: {path: /, port: {{ .Values.port }}}
            periodSeconds: 3
            timeoutSeconds: 10
          resources:
            requests: {cpu: 10m, memory: 32Mi}
          volumeMounts:
            - {name: sys, mountPath: /host/sys, readOnly: true}
            {{- if .Values.textfileFolder }}
            - {name: textfile, mountPath: /textfile, readOnly: true}
            {{- end }}
      volumes:
        - name: sys
          hostPath: {path: /sys, type: Directory}
        {{- with .Values.textfileFolder }}
        - name: textfile
          hostPath: {path: {{ . | quote }}, type: Directory}
        {{- end }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name }}
spec:
  selector: {app: {{ .Release.Name }}}
  ports: [{name: metrics, port: {{ .Values.port }}}]
