"""The two ways in which a pod gets to a kubelet, for the promises that hold for both."""

import pytest

# Liveness probes begin before the server listens, which on a busy node takes seconds.
TRIES_WHILE_STARTING = 10


def static(cluster, node, manifest, patch=None, *, switches=(), **values):
    pod = node.static_pods.prepare(manifest, patch, **values)
    _set(pod, switches)
    pod.save()
    return pod


def ordinary(cluster, node, manifest, patch=None, *, switches=(), **values):
    pod = cluster.prepare_pod(manifest, node, patch, **values)
    _set(pod, switches)
    pod.create()
    return pod


def _set(pod, switches):
    for name in switches:
        pod.journal.switch(name)


both = pytest.mark.parametrize("start", [static, ordinary], ids=["static", "ordinary"])


def both_with(name, cases):
    """`cases` maps each value to its marks. Static pods get the first, and the rest in `full`."""
    return pytest.mark.parametrize(
        ("start", name),
        [
            pytest.param(
                start,
                value,
                id=f"{value}-{start.__name__}",
                marks=[*marks, pytest.mark.slow] if index and start is static else marks,
            )
            for index, (value, marks) in enumerate(cases.items())
            for start in (static, ordinary)
        ],
    )
