# A Service as production runs one: two replicas, a disruption budget, and time to finish.
apiVersion: apps/v1
kind: Deployment
metadata: {name: replicas}
spec:
  replicas: 2
  selector:
    matchLabels: {app: replicas}
  template:
    metadata:
      labels: {app: replicas}
    spec:
      terminationGracePeriodSeconds: 6
      tolerations:
        - {key: node-role.kubernetes.io/control-plane, operator: Exists}
        - {key: node-role.kubernetes.io/master, operator: Exists}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app: replicas}
      volumes:
        - {name: state, emptyDir: {}}
      containers:
        - name: echo
          image: ${image}
          imagePullPolicy: Never
          args: [serve, -port=8080, -linger=3s]
          env:
            - {name: PROBE_POD, value: replicas}
            - {name: PROBE_CONTAINER, value: echo}
          resources: {requests: {cpu: 25m}}
          readinessProbe: {tcpSocket: {port: 8080}, periodSeconds: 1, timeoutSeconds: 3}
          volumeMounts:
            - {name: state, mountPath: /state}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: replicas}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app: replicas}
---
# kubeadm gives CoreDNS none, and a drain would then take both replicas at once.
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: bootgate-coredns, namespace: kube-system}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {k8s-app: kube-dns}
---
apiVersion: v1
kind: Service
metadata: {name: replicas}
spec:
  selector: {app: replicas}
  ports:
    - {port: 8080}
