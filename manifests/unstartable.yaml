# Its sandbox gets a network and then fails, on a sysctl value that the kernel refuses.
apiVersion: v1
kind: Pod
spec:
  terminationGracePeriodSeconds: 2
  securityContext:
    sysctls: [{name: net.ipv4.ip_local_port_range, value: none}]
  containers:
    - {name: echo, image: probe, args: [serve]}
