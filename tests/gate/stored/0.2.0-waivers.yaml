waivers:
  - name: "kubelet.cpuCFSQuota"
    kind: behaviour
    reason: The change is intended.
    expires: 2027-01-30
