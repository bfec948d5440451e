# An application with one volume of each common kind. `settings` names a ConfigMap and a Secret.
apiVersion: v1
kind: Pod
metadata:
  annotations: {example.com/note: first}
spec:
  terminationGracePeriodSeconds: 2
  hostAliases:
    - {ip: 192.0.2.77, hostnames: [alias.example]}
  containers:
    - name: main
      image: probe
      args: [serve, "-port=${port}"]
      stdin: true
      volumeMounts:
        - {name: disk, mountPath: /disk}
        - {name: memory, mountPath: /memory}
        - {name: config, mountPath: /config}
        - {name: secret, mountPath: /secret}
        - {name: about, mountPath: /about}
    - name: peer
      image: probe
      args: [serve]
      volumeMounts:
        - {name: disk, mountPath: /part, subPath: inner/part}
        - {name: memory, mountPath: /memory, readOnly: true}
        - {name: config, mountPath: /etc/app.conf, subPath: fixed}
        - {name: secret, mountPath: /etc/app.key, subPath: fixed}
  volumes:
    - {name: disk, emptyDir: {}}
    - {name: memory, emptyDir: {medium: Memory}}
    - name: config
      configMap:
        name: ${settings}
        items:
          - {key: fixed, path: fixed}
          - {key: changing, path: nested/changing}
          - {key: script, path: script, mode: 0555}
    - name: secret
      secret:
        secretName: ${settings}
    - name: about
      downwardAPI:
        items:
          - {path: annotations, fieldRef: {fieldPath: metadata.annotations}}
