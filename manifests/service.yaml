# Both echo ports of one pod.
apiVersion: v1
kind: Service
metadata:
  name: ${name}
  namespace: ${namespace}
spec:
  ipFamilyPolicy: PreferDualStack
  selector: ${selector}
  ports:
    - {name: tcp, protocol: TCP, port: "${port}"}
    - {name: udp, protocol: UDP, port: "${port}"}
    - {name: tcp-next, protocol: TCP, port: "${next}"}
    - {name: udp-next, protocol: UDP, port: "${next}"}
