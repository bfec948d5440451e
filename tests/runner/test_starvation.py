"""A deadline that was missed on a starved host is confirmed, or blames nobody."""

import time

import pytest

from bootgate.cluster.host_load import Sample, lost_between
from bootgate.core import starvation
from bootgate.core.converge import Condition, NotConverged, Overdue, Seen, Starved, converge
from bootgate.core.errors import ClusterError, Explained
from bootgate.runner import verdict


def losing(share):
    return starvation.measured(lambda since: share * (time.monotonic() - since))


def true_after(seconds):
    due = time.monotonic() + seconds
    return Condition("it is time", lambda: Seen(time.monotonic() > due, ""))


@pytest.mark.parametrize(
    ("share", "after", "ending"), [(0, 1e9, Overdue), (0.5, 1e9, Overdue), (1, 1e9, Starved)]
)
def test_a_wait_goes_on_until_the_cluster_has_had_its_share(share, after, ending):
    with losing(share), pytest.raises(NotConverged, match="timed out") as raised:
        converge(true_after(after), timeout=0.3)
    assert raised.type is ending


def test_what_comes_late_on_a_starved_host_is_neither_a_pass_nor_a_fault():
    asked = []
    late = Condition("it is late", lambda: Seen(bool(asked), ""))
    meter = starvation.measured(lambda since: asked.append(1) or time.monotonic() - since)
    with meter, pytest.raises(Starved, match="it was so after") as raised:
        converge(late, timeout=1)
    assert raised.value.exit_code == 3


@pytest.mark.parametrize(
    ("error", "starved", "blamed"),
    [
        (Starved(""), False, "load"),
        (ClusterError("kind create cluster failed"), True, "load"),
        (ClusterError("kind create cluster failed"), False, "cluster"),
        (Overdue(""), True, "cluster"),
        (Explained(""), True, "cluster"),
        (AssertionError(), True, "cluster"),
    ],
)
def test_only_what_starvation_can_cause_is_put_down_to_it(error, starved, blamed):
    assert verdict.blame(error, starved=starved) == blamed


def test_a_doubtful_failure_is_no_verdict_and_hides_no_sure_one():
    assert verdict.decide([], [("load", "late")])[0] == "error"
    assert verdict.decide([], [("load", "late"), ("cluster", "x")]) == ("fail", "x (1 more failed)")


@pytest.mark.parametrize(
    ("own", "queued", "stalled", "lost"),
    [(2, 10, 0, 9), (20, 10, 0, 0), (2, 1, 0, 1), (20, 10, 6, 6), (2, None, 0, 9)],
)
def test_the_clusters_own_load_is_never_lost_time(own, queued, stalled, lost):
    before = Sample(0, 0, 0, {"node": 0}, 0, 0)
    assert lost_between(before, Sample(10, 20, 20, {"node": own}, queued, stalled)) == lost
