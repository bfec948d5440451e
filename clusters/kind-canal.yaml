# flannel carries the traffic, and Calico enforces policy.
provider: kind
cni: canal
workers: 1
