"""Which images a node gets back after a scheduled job has removed them."""

from bootgate.faults.image_removal import to_restore
from bootgate.node.runtime import images_in

PAUSE = "a.test/pause:3"
LISTING = """REF TYPE DIGEST SIZE PLATFORMS LABELS
a.test/coredns:1 manifest sha256:1 2.0 MiB linux/amd64 io.cri-containerd.image=managed
sha256:c manifest sha256:1 2.0 MiB linux/amd64 io.cri-containerd.image=managed
a.test/pause:3 manifest sha256:2 1.0 MiB linux/amd64 {}
localhost/bootgate/probe:1 manifest sha256:3 1.0 MiB linux/amd64 -
localhost/agent:1 manifest sha256:4 1.0 MiB linux/amd64 -
"""


def restored(pause_labels, left=0):
    before = images_in(LISTING.format(pause_labels))
    return [each.name for each in to_restore(before, before[:left], PAUSE)]


def test_all_come_back_that_a_registry_could_serve_or_that_are_ours():
    labels = "io.cri-containerd.image=managed,io.cri-containerd.pinned=pinned"

    assert restored(labels) == ["a.test/coredns:1", PAUSE, "localhost/bootgate/probe:1"]


def test_a_pause_image_that_was_not_pinned_stays_away():
    assert restored("-", left=2) == ["localhost/bootgate/probe:1"]
