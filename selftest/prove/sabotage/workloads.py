"""Changes to the cluster's own DaemonSets."""

from bootgate.cluster.model import Cluster
from bootgate.core.converge import Condition, Seen, converge
from bootgate.kube.manifests import Object
from bootgate.kube.status import Workload


def roll_out(cluster: Cluster, daemons: Workload, container: Object) -> None:
    """Patch one container on all nodes at once, and wait until the new pods are ready."""
    api, old = cluster.api, {pod["metadata"]["uid"] for pod in daemons.pods(cluster.api)}
    spec = {
        "updateStrategy": {"rollingUpdate": {"maxUnavailable": "100%"}},
        "template": {"spec": {"containers": [container]}},
    }
    api.patch(
        daemons.kind, daemons.name, {"spec": spec}, daemons.namespace, style="strategic-merge"
    )

    def look() -> Seen:
        left = old & {pod["metadata"]["uid"] for pod in api.items("Pod", daemons.namespace)}
        return Seen(not left, f"{len(left)} left")

    gone = Condition(f"the old pods of {daemons} are gone", look)
    converge(gone, daemons.is_ready(api, len(cluster.nodes)), timeout=180)
