# The nightly matrix runs every profile in clusters/ on every minor release that versions.yaml
# pins an upstream node image for; one with IPv6 or another proxy mode runs on the default release
# alone. Each pair of neighbouring releases has a rollout. These cells are added to that.
cells:
  - {profile: kind-flannel, arch: arm64}
  # Early warning: it follows upstream with no pin, so it never turns the night red.
  - {profile: kubeadm-flannel, kubernetes: newest, blocking: false}
  - {profile: kubeadm-flannel, machine: vm}
  - {profile: kubeadm-cilium-no-proxy, machine: vm, blocking: false}
