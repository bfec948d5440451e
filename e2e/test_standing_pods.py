"""Two pods stand from the first test with a network until the reboots, and are then judged."""

import pytest
from steps import run_scheduled_jobs

from bootgate.testing import converge, expect, standing

pytestmark = pytest.mark.standing


@pytest.mark.smoke
@pytest.mark.overlap
@pytest.mark.canary
def test_standing_pods_had_unbroken_traffic(cluster):
    """A pod keeps its Service traffic, DNS and volumes, except while the suite breaks things."""
    pods = standing.pods(cluster)

    converge(*pods.have_stood(), timeout=120)

    expect(*pods.had_no_break())


@pytest.mark.overlap
@pytest.mark.canary
def test_standing_pods_keep_their_logs(cluster):
    """The log of a running pod stays, however long ago it was written."""
    pods = standing.pods(cluster)
    converge(*pods.have_stood(), timeout=120)

    expect(*pods.have_their_logs())


@pytest.mark.overlap
@pytest.mark.canary
def test_standing_pods_were_never_restarted(cluster):
    """Nothing on a node stops or restarts a harmless pod, the kubelet or the runtime."""
    pods = standing.pods(cluster)
    converge(*pods.have_stood(), timeout=120)

    expect(*pods.started_once(), pods.daemons_ran_on())


@pytest.mark.smoke
@pytest.mark.disruptive
@pytest.mark.overlap("scheduled jobs")
@pytest.mark.canary("disposable")
def test_scheduled_jobs_do_pods_no_harm(cluster, together):
    """The image's timers and cron jobs can run, and spare pods whose files look a year old."""
    pods, nodes = standing.pods(cluster), {cluster.worker, cluster.control_plane}

    kept, began = run_scheduled_jobs(cluster, together)

    pods.let_breaks_show(*kept, *pods.had_no_break(since=began))
    converge(*(cluster.start_pod("echo.yaml", node).answers() for node in nodes))
