# Cilium over VXLAN, beside kube-proxy.
provider: kind
cni: cilium
workers: 1
