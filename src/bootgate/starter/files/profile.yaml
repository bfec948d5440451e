# The cluster that the image is tested in.
provider: kind
cni: flannel
# addons:
#   - manifest: addons/log-shipper.yaml
#   - {chart: charts/node-exporter, namespace: monitoring}
