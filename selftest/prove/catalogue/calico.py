"""Faults that only Calico has."""

import time
from collections.abc import Callable

from bootgate import faults
from bootgate.cluster.model import Cluster
from bootgate.cni.base import PLUGIN_FOLDER
from bootgate.cni.felix import CREDENTIALS, FELIX_CONTAINER, FelixCni
from bootgate.core.converge import Condition, Seen
from bootgate.kube.manifests import Object
from bootgate.node.runtime import RuntimePod
from bootgate.workloads.node import Node
from selftest.prove.model import fault
from selftest.prove.sabotage import agents, nodes, signs, workloads

_PROFILE = "kind-calico"
_CREDENTIALS_WORK = "test_credentials_of_the_plugin_work_on_every_node"


def _change_token(cluster: Cluster, change: Callable[[str], str]) -> Condition:
    def rewrite(config: Object) -> None:
        user = config["users"][0]["user"]
        user["token"] = change(user["token"])

    nodes.edit_yaml(cluster.worker, CREDENTIALS, rewrite)
    return signs.new_pod_fails(cluster, cluster.worker)


@fault(
    "field",
    _CREDENTIALS_WORK,
    report="calico#5712",
    causes=["cni-credentials-rejected"],
    profile=_PROFILE,
)
def token_stale(cluster: Cluster) -> Condition:
    """The API server no longer accepts the token of the worker's plugin."""
    return _change_token(cluster, lambda token: token[:-20] + token[-20:].swapcase())


@fault(
    "field",
    _CREDENTIALS_WORK,
    report="kube-aws#494",
    causes=["cni-credentials-rejected"],
    profile=_PROFILE,
)
def token_empty(cluster: Cluster) -> Condition:
    """The installer wrote an empty token on the worker."""
    return _change_token(cluster, lambda _: "")


def _set_for_felix(cluster: Cluster, name: str, value: str) -> None:
    agent = cluster.cni.agent
    assert agent
    felix = {"name": FELIX_CONTAINER, "env": [{"name": name, "value": value}]}
    workloads.roll_out(cluster, agent, felix)


@fault(
    "field",
    "test_bootstrap_reaches_every_node",
    report="calico#8243",
    causes=["iptables-backends-split"],
    profile=_PROFILE,
    spoils=True,
)
def felix_on_other_back_end(cluster: Cluster) -> Condition:
    """Felix moves to the other iptables back end, and its old rules stay."""
    node, there = cluster.worker, cluster.resident(cluster.control_plane)
    on_nft = "nf_tables" in node.shell.run("iptables --version").stdout
    _set_for_felix(cluster, "FELIX_IPTABLESBACKEND", "Legacy" if on_nft else "NFT")
    new = cluster.start_pod("echo.yaml", node)

    def look() -> Seen:
        address, seen = new.address, there.reaches(new).observe()
        return Seen(not seen.ok and there.answers().look().ok, f"{address}: {seen.text}")

    return Condition("a new pod runs, and an old one cannot reach it", look)


@fault(
    "saboteur", "test_credentials_survive_a_restart_of_calico_node", profile=_PROFILE, spoils=True
)
def token_never_renewed(cluster: Cluster) -> Condition:
    """The plugin keeps its first token."""
    node, undone = cluster.worker, list[str]()
    first = node.shell.read(CREDENTIALS) or b""

    def put_back() -> None:
        if node.shell.read(CREDENTIALS) != first:
            node.shell.write(CREDENTIALS, first, 0o600)
            undone.append(CREDENTIALS)

    agents.repeat(put_back, every=0.05)
    return signs.deeds("a new token was replaced by the old one", undone)


@fault("saboteur", "test_runtime_reads_the_plugin_that_calico_shipped", profile=_PROFILE)
def other_build_of_plugin(cluster: Cluster) -> Condition:
    """The worker's plugin works, and is not the one that Calico shipped."""
    node, path = cluster.worker, f"{PLUGIN_FOLDER}/calico"
    shipped = nodes.move_away(node, path)
    node.shell.run('cp "$1" "$2" && echo >>"$2"', shipped, path)
    return signs.prints("the plugin differs", node, 'cmp "$1" "$2" 2>&1', shipped, path)


@fault(
    "saboteur",
    "test_new_pod_is_never_open_before_its_policy_applies",
    "test_new_pod_stays_closed_while_felix_is_behind",
    profile=_PROFILE,
)
def unknown_pods_open(cluster: Cluster) -> Condition:
    """A new pod is open for its first seconds, whatever its policy."""
    nodes.wrap_last_plugin(cluster, "plugin-opens-pod")
    return nodes.has_acted("a new pod was opened", cluster.worker)


def _controllers(cluster: Cluster) -> tuple[Node, RuntimePod]:
    pod = FelixCni.controllers.pods(cluster.api)[0]
    node = cluster.node(pod["spec"]["nodeName"])
    return node, cluster.pod_of(FelixCni.controllers, node)


@fault("saboteur", "test_kube_controllers_converges_and_holds", profile=_PROFILE, spoils=True)
def controllers_keep_dying(cluster: Cluster) -> Condition:
    """kube-controllers dies every few seconds, once the suite has started its first pod."""
    (_, pod), killed = _controllers(cluster), list[str]()
    seen = {each["metadata"]["uid"] for each in agents.probe_pods(cluster)}
    before = len(seen)

    def kill() -> None:
        seen.update(each["metadata"]["uid"] for each in agents.probe_pods(cluster))
        if len(seen) > before and pod.running():
            time.sleep(8)
            killed.append(str(faults.kill_container(pod)))

    agents.repeat(kill, every=1)
    return signs.deeds("it was killed", killed)


@fault("saboteur", "test_kube_controllers_frees_the_addresses_of_a_deleted_node", profile=_PROFILE)
def controllers_frozen(cluster: Cluster) -> Condition:
    """kube-controllers is ready, and does nothing."""
    node, _ = _controllers(cluster)
    return nodes.freeze(node, "kube-controllers")
