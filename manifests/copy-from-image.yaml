# Copies one file out of an image, into the pod's state folder on the node.
apiVersion: v1
kind: Pod
spec:
  hostNetwork: true
  restartPolicy: OnFailure
  containers:
    - name: copy
      image: ${image}
      imagePullPolicy: Never
      command: [cp, "${file}", /state/copy]
      securityContext: {seLinuxOptions: {type: spc_t}}
      volumeMounts: [{name: probe-state, mountPath: /state}]
