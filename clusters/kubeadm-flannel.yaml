# Plain kubeadm with flannel, and kube-router's policy controller beside it.
provider: kubeadm
cni: flannel
workers: 1
