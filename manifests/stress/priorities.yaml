# Below every other pod's, so that those of a site's own add-ons are not the first to be evicted.
{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, value: -1000000}
---
{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, value: -2000000}
---
{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, value: -3000000}
