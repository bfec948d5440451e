# Calico over IPIP, with BGP. The host's kernel needs the ipip module.
provider: kind
cni: calico-ipip
workers: 1
