provider: kind
cni: flannel
addons:
  - chart: charts/node-exporter
    namespace: monitoring
    values: [prod.yaml]
    images: [node-exporter.tar]
