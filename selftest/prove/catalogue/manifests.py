"""Field failures in the folder of static pods."""

from collections.abc import Callable

from bootgate.cluster.model import Cluster
from bootgate.core import scope
from bootgate.core.converge import Condition, Seen, converge
from bootgate.kube.manifests import Object
from bootgate.workloads.static import FOLDER
from selftest.prove.model import fault
from selftest.prove.sabotage import nodes

_SCHEDULER = f"{FOLDER}/kube-scheduler.yaml"
_SCHEDULER_RUNS = "test_killed_component_comes_back[kube-scheduler]"


@fault(
    "field",
    "test_converged_cluster_has_no_lasting_fault",
    report="kubernetes#129364",
    causes=["manifest-duplicated"],
)
def backup_beside_manifest(cluster: Cluster) -> Condition:
    """A manifest is copied to .bak in its own folder, and then edited."""
    node = cluster.worker
    pod = node.static_pods.prepare("echo-host.yaml", reply="old")
    # Diagnosis passes over the suite's own files, which tests spoil on purpose.
    pod.path = f"{FOLDER}/web.yaml"
    pod.save()
    converge(pod.answers("old"))
    nodes.add_file(node, f"{pod.path}.bak", pod.text)
    pod.edit(reply="new")
    # The edit may run first. It is undone once the kubelet has read the whole folder again.
    due = node.now() + 40

    def look() -> Seen:
        return pod.answers("old").look() if node.now() > due else Seen(False, "too soon to tell")

    sign = Condition("40 s after an edit, the old pod runs", look)
    converge(sign, timeout=120)
    return sign


def _spoil_the_scheduler(cluster: Cluster, change: Callable[[Object], object]) -> Condition:
    scheduler = cluster.control_plane.component("kube-scheduler")
    scope.defer(lambda: converge(scheduler.is_running()))
    converge(scheduler.is_running())
    nodes.edit_yaml(cluster.control_plane, _SCHEDULER, change)
    converge(scheduler.is_gone())
    return scheduler.is_gone()


@fault("field", _SCHEDULER_RUNS, report="kubernetes#54476", causes=["manifest-invalid"])
def manifest_of_wrong_kind(cluster: Cluster) -> Condition:
    """The scheduler's manifest is not a Pod."""
    return _spoil_the_scheduler(cluster, lambda pod: pod.update(kind="Pods"))


@fault("field", _SCHEDULER_RUNS, report="kubernetes#103587", causes=["manifest-needs-api"])
def static_pod_names_account(cluster: Cluster) -> Condition:
    """The scheduler's manifest names a service account."""
    return _spoil_the_scheduler(
        cluster, lambda pod: pod["spec"].update(serviceAccountName="default")
    )
