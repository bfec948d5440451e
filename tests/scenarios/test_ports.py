"""A probe that cannot bind its port would be taken for a fault of the image."""

from bootgate.workloads.kit import Kit


def test_pod_gets_the_only_ports_that_nothing_uses():
    kit = Kit("probe", api=None, taken_ports={*range(21001, 24000, 4)})

    _, port = kit.allocate("echo", avoiding=range(24007, 29000, 4))

    assert port == 24000
