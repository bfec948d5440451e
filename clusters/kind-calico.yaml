# Calico over VXLAN.
provider: kind
cni: calico
workers: 1
