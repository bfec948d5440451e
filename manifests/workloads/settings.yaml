apiVersion: v1
kind: ConfigMap
metadata:
  name: ${name}
data:
  fixed: a setting
  changing: first
  script: "#!/probe say\n"
---
apiVersion: v1
kind: Secret
metadata:
  name: ${name}
stringData:
  fixed: a made-up key
  changing: first
