# Cilium in place of kube-proxy. Container nodes need a host with cgroup v2.
provider: kubeadm
cni: cilium
kubeProxyMode: none
workers: 1
