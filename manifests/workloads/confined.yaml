# One container for each way to confine root. `profile` is a seccomp profile on the node.
apiVersion: v1
kind: Pod
spec:
  terminationGracePeriodSeconds: 2
  shareProcessNamespace: true
  securityContext:
    sysctls:
      - {name: net.ipv4.ip_local_port_range, value: "40000 50000"}
      - {name: kernel.shm_rmid_forced, value: "1"}
  containers:
    - name: few-capabilities
      image: probe
      args: [serve]
      securityContext:
        capabilities: {drop: [ALL], add: [NET_RAW, NET_ADMIN]}
        seccompProfile: {type: Unconfined}
    - name: default-profile
      image: probe
      args: [serve]
      securityContext:
        seccompProfile: {type: RuntimeDefault}
    - name: own-profile
      image: probe
      args: [serve]
      securityContext:
        capabilities: {add: [SYS_CHROOT]}
        seccompProfile: {type: Localhost, localhostProfile: "${profile}"}
