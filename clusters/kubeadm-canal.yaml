# Plain kubeadm; flannel carries the traffic, and Calico enforces policy.
provider: kubeadm
cni: canal
workers: 1
