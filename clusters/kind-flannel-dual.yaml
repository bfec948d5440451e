# As kind-flannel, with an IPv4 and an IPv6 address for every node, pod and Service.
provider: kind
cni: flannel
ipFamily: dual
workers: 1
