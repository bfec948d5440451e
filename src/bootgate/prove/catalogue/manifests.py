"""Field failures in the folder of static pods."""

from collections.abc import Callable

from bootgate import scope
from bootgate.cluster.model import Cluster
from bootgate.converge import Condition, Seen, converge
from bootgate.manifests import Object
from bootgate.probes.static import FOLDER
from bootgate.prove.model import fault
from bootgate.prove.sabotage import agents, nodes, signs

_SCHEDULER = f"{FOLDER}/kube-scheduler.yaml"
_SCHEDULER_RUNS = "test_killed_component_comes_back[kube-scheduler]"


@fault(
    "field",
    "test_edited_host_network_pod_restarts_without_cni[yaml-rename]",
    "test_removed_pod_stops_and_comes_back",
    report="kubernetes#129364",
    causes=["manifest-duplicated"],
    stage="no-cni",
)
def backups_beside_manifests(cluster: Cluster) -> Condition:
    """Each new manifest gets a copy named .bak, as from a careful administrator's tool."""
    node = cluster.worker
    scope.defer(lambda: node.shell.run('rm -f "$1"/*.bak', FOLDER))
    script = 'for file in "$1"/*.yaml; do [ -e "$file.bak" ] || cp "$file" "$file.bak"; done'
    agents.repeat(lambda: node.shell.run(script, FOLDER), every=0.2)
    pod = node.static_pods.drop("echo-host.yaml", reply="old")
    converge(pod.answers("old"), signs.prints("it has a copy", node, 'ls "$1.bak"', pod.path))
    pod.edit(reply="new")
    # An edit has taken effect, or been undone, once the kubelet has read the folder twice.
    due = node.now() + 45

    def look() -> Seen:
        return pod.answers("old").look() if node.now() > due else Seen(False, "too soon to tell")

    return Condition("45 s after an edit, the old pod runs", look)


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
