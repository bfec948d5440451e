# For containers that say what they see, and end. The test gives them.
apiVersion: v1
kind: Pod
metadata:
  annotations: {word: given}
spec:
  restartPolicy: Never
  terminationGracePeriodSeconds: 10
  automountServiceAccountToken: false
  enableServiceLinks: false
  volumes:
    - name: given
      downwardAPI:
        items:
          - path: word
            fieldRef: {fieldPath: "metadata.annotations['word']"}
