"""The findings for a leak and for a node that does not hold out, on a real cluster's evidence."""

import pytest
import recordings

from bootgate.core.failure import Failure
from bootgate.inspection import diagnose

NODE = "bootgate-lab-worker"


@pytest.mark.parametrize(
    ("wanted", "finding"),
    [
        ("no-leak", "node-leaks"),
        ("eviction", "eviction-fails"),
        ("daemons-last", "daemon-dies-before-pods"),
    ],
)
def test_failure_is_named_with_what_was_seen(wanted, finding):
    bundle = recordings.load("healthy-standalone")
    bundle.about.failed = Failure(wanted, (NODE,), units=("kubelet",), seen="what was seen")

    (found,) = diagnose(bundle)

    assert (found.id, found.node) == (finding, NODE)
    assert "what was seen" in found.summary
