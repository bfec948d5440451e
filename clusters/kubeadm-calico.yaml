# Plain kubeadm with Calico over VXLAN.
provider: kubeadm
cni: calico
workers: 1
