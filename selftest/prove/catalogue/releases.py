"""Published regressions, on the real release that has each. Nothing is staged."""

from typing import Any

from bootgate.cluster.model import Cluster
from bootgate.core.converge import Condition
from selftest.prove.model import KnownFault
from selftest.prove.sabotage import signs


def _runs(cluster: Cluster) -> Condition:
    script = 'kubelet --version | grep -F "v$1"'
    return signs.prints("the worker runs", cluster.worker, script, str(cluster.version))


def _release(
    name: str, version: str, report: str, what: str, *catchers: str, **fields: Any
) -> KnownFault:
    return KnownFault(name, "release", what, _runs, catchers, report, kubernetes=version, **fields)


two_copies = _release(
    "two-copies",
    "1.22.4",
    "kubernetes#97722",
    "1.22.4 runs the old and the new copy of an edited static pod at once.",
    "test_edited_pod_never_runs_twice",
    stage="no-cni",
)
unprobed_while_stopping = _release(
    "unprobed-while-stopping",
    "1.23.5",
    "kubernetes#110309",
    "1.23.5 stops readiness probes during termination.",
    "test_readiness_is_probed_while_a_pod_stops",
)
stale_flows = _release(
    "stale-flows",
    "1.29.4",
    "kubernetes#125467, #125370",
    "1.29.4 keeps stale UDP flows, and loses a finished pod's address.",
    "test_kept_udp_socket_follows_a_service_to_its_next_pod",
    "test_finished_pod_never_shows_a_false_status",
)
silent_after_restart = _release(
    "silent-after-restart",
    "1.32.2",
    "kubernetes#130001",
    "1.32.2 posts no node status after a restart, if the node has no pod CIDR.",
    "test_new_kubelet_reports_a_node_that_has_not_changed",
    profile="kubeadm-flannel",
    stage="no-pod-cidr",
)
stuck_after_sleep_hook = _release(
    "stuck-after-sleep-hook",
    "1.32.2",
    "kubernetes#129907",
    "1.32.2 shows a pod whose postStart hook sleeps as Pending for ever.",
    "test_post_start_hook_runs_at_every_start[sleep-ordinary]",
    profile="kubeadm-flannel",
)
sidecar_tried_once = _release(
    "sidecar-tried-once",
    "1.34.0",
    "kubernetes#132826",
    "1.34.0 stops probing a sidecar that crashed while it was starting.",
    "test_sidecar_that_crashed_while_starting_is_probed_again",
)
