# Three control planes, so that one API endpoint can be cut off.
provider: kubeadm
cni: flannel
controlPlanes: 3
workers: 1
