"""Steps that several scenarios share."""

import time
from contextlib import contextmanager

from apps import next_sync

from bootgate.testing import (
    ApiPod,
    Condition,
    Seen,
    condition_of,
    converge,
    defer,
    events,
    expect,
    faults,
    shared,
    standing,
)


def other_than(cluster, node):
    """Another node, if there is one."""
    return next((each for each in cluster.reachable if each is not node), node)


def newcomer(cluster, node):
    """An echo pod beside the resident, which a wave starts and shares: leave it as it is."""
    return shared(("newcomer", node.name), lambda: cluster.start_pod("echo.yaml", node))


def neighbour_of(cluster, node):
    """A pod that is not the resident of `node`, and on another node if there is one."""
    there = other_than(cluster, node)
    return newcomer(cluster, node) if there is node else cluster.resident(there)


def is_seen_to_run(cluster, pod):
    """Before 1.22, a kubelet never stops a pod that is deleted while its status is Pending."""
    if cluster.version_of(pod.node) < (1, 22):
        return [pod.is_running(), cluster.status(pod).has_phase("Running")]
    return [pod.is_running()]


def api_has_its_address(cluster, pod):
    def look():
        inside = " and ".join(map(pod.address_in, cluster.profile.families))
        shown = cluster.status(pod).get()["status"].get("podIPs") or []
        listed = " and ".join(each["ip"] for each in shown) or None
        return Seen(inside == listed, f"{inside} inside, {listed} in the API")

    return Condition(f"the API shows the address that {pod} really has", look, pod.about())


def keeps_running(pod):
    """True for as long as the pod has the containers and the address that it has now."""
    converge(pod.answers(), pod.is_running())
    containers, address = pod.keeps_its_containers(), pod.address

    def look():
        seen = containers.look()
        return Seen(pod.address == address, pod.address) if seen.ok else seen

    return Condition(
        f"{pod} keeps its containers and the address {address}", look, pod.about("pod-stays")
    )


class Guarded:
    """A server under a policy that admits one pod, after a stranger was seen to reach it too."""

    def __init__(self, cluster, server, stranger=None):
        self._cluster, self._server = cluster, server
        self.stranger = stranger or cluster.resident(other_than(cluster, server.node))
        self.friend = newcomer(cluster, self.stranger.node)
        converge(self.friend.answers(), self.friend.reaches(server), self.stranger.reaches(server))
        self._policy = cluster.apply(
            "policies/ingress-from-pods.yaml", server=server.selector, allowed=self.friend.selector
        )
        converge(self.denies_the_stranger(), hold=2)

    def denies_the_stranger(self, protocol="tcp"):
        control = self.friend.reaches(self._server, protocol)
        return self.stranger.is_denied(self._server, protocol, while_=control)

    def lift(self):
        self._cluster.delete(*self._policy)
        converge(self.stranger.reaches(self._server))


def show_reachable_and_under_policy(cluster, pod):
    """From another node: allowed, and with a policy controller, denied and allowed again."""
    client = cluster.resident(other_than(cluster, pod.node))
    converge(pod.answers(), client.reaches(pod), timeout=90)
    # A mirror pod that could not be made is tried again at the next sync.
    converge(api_has_its_address(cluster, pod), timeout=next_sync(cluster, pod.node))
    if guards_static_pods(cluster):
        Guarded(cluster, pod).lift()


def guards_static_pods(cluster):
    if gap := cluster.cni.gaps.get("static-pod-policy"):
        events.record("not-covered", "policy for static pods", detail=gap)
    return "policy" in cluster.features and not gap


def show_kubelet_works(node):
    """A unit that runs has not yet looked at its pods. One that starts a new pod has."""
    if node.static_pods.folder:
        pod = node.static_pods.drop("echo-host.yaml")
    else:
        pod = ApiPod(node.kit.api(), node, "echo-host.yaml", None, {}, None)
        defer(pod.remove)
        pod.create()
    converge(pod.answers(), pod.is_running())


def restart(unit, node):
    faults.restart_unit(unit)
    show_kubelet_works(node)


def restart_containerd(together, node):
    together(lambda: restart(node.containerd, node))


@contextmanager
def kubelet_stopped(together, node):
    fault = together(lambda: faults.stop_unit(node.kubelet))
    yield
    together(lambda: (fault.undo(), show_kubelet_works(node)))


def run_scheduled_jobs(cluster, together):
    """Under the standing pods. Gives that they keep their containers, and when it began."""

    def run():
        pods = standing.pods(cluster)
        traffic = [pod.reaches(service) for pod, service in pods.services.items()]
        ready = [cluster.status(pod).is_ready() for pod in pods.pods]
        converge(*pods.work(), *ready, *traffic, timeout=120)
        kept, began = [pod.keeps_its_containers() for pod in pods.pods], time.time()
        for pod in pods.pods:
            faults.age_files(pod.node, pod)
        # One job at a time, so that the one that does harm is known.
        for node in dict.fromkeys(pod.node for pod in pods.pods):
            faults.run_scheduled_jobs(node, *kept, *pods.have_their_logs(), *traffic)
        return kept, began

    return together(run, name="run the scheduled jobs")


def next_report(cluster, node):
    """Call it while the kubelet is stopped."""

    def heartbeat():
        return condition_of(cluster.api.get("Node", node.name), "Ready")["lastHeartbeatTime"]

    last = heartbeat()
    # The time is in whole seconds.
    expect(Condition("no kubelet reports", lambda: Seen(heartbeat() == last, heartbeat())), hold=1)
    return Condition(f"{node} reports anew", lambda: Seen(heartbeat() != last, heartbeat()))


@contextmanager
def api_away(together, node, how="refuse"):
    fault = together(lambda: faults.cut_off_api(node, how))
    yield
    together(fault.undo)


def kill_cni(cluster, node):
    """Kill its agent and its enforcer, which may be one. Gives each one's dead container."""
    cni = cluster.cni
    return {
        workload: faults.kill_container(cluster.pod_of(workload, node), cni.container_of(workload))
        for workload in {cni.agent, cni.enforcer} - {None}
    }
