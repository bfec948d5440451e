# For `helm test`: the Service gives metrics, and no collector has failed.
apiVersion: v1
kind: Pod
metadata:
  name: {{ .Release.Name }}-test
  annotations: {helm.sh/hook: test}
spec:
  restartPolicy: Never
  containers:
    - name: scrape
      image: {{ .Values.image }}
      command:
        - sh
        - -ec
        - |
          for try in 1 2 3 4 5; do
            page=$(wget -qO- -T 5 http://{{ .Release.Name }}:{{ .Values.port }}/metrics) && break
            sleep 2
          done
          echo "$page" | grep '^node_memory_MemTotal_bytes'
          ! echo "$page" | grep -E '^node_scrape_collector_success.* 0$|^node_textfile_scrape_error 1'
      resources:
        requests: {cpu: 10m}
