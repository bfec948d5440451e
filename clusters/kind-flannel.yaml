# flannel over VXLAN, with kube-router's policy controller beside it.
provider: kind
cni: flannel
workers: 1
