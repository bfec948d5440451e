# As kind-flannel, with kube-proxy's rules in nftables.
provider: kind
cni: flannel
kubeProxyMode: nftables
workers: 1
