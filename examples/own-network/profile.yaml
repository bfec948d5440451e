# A CNI that bootgate knows only from these lines.
provider: kind
cni: custom
cniManifest: routed.yaml
cniReady: [daemonset/kube-system/routed]
