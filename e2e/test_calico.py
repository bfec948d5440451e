"""What Calico promises on top of the shared scenarios."""

import json
from ipaddress import ip_network

import pytest
import yaml
from steps import other_than

from bootgate.testing import (
    CALICO_CREDENTIALS,
    Condition,
    Impossible,
    NoAnswer,
    RuntimePod,
    Seen,
    always,
    converge,
    defer,
    each,
    expect,
    faults,
    manifests,
    scheduled,
)

pytestmark = pytest.mark.needs("calico")
FELIX = ("calico-node", "-felix")


def token_on(node):
    try:
        return yaml.safe_load(node.shell.read(CALICO_CREDENTIALS) or b"")["users"][0]["user"][
            "token"
        ]
    except (yaml.YAMLError, LookupError, TypeError):
        return None


def token_is_accepted(cluster, node, other_than=None):
    def look():
        if (token := token_on(node)) in (None, "", other_than):
            return Seen(False, "the old token" if token else f"no token in {CALICO_CREDENTIALS}")
        review = {"kind": "TokenReview", "spec": {"token": token}}
        path = "/apis/authentication.k8s.io/v1/tokenreviews"
        status = cluster.api.request("POST", path, review)["status"]
        user = status.get("user", {}).get("username", "")
        return Seen(user.startswith("system:serviceaccount:"), user or status.get("error", ""))

    new = "new " if other_than else ""
    return Condition(f"the API accepts the {new}token of Calico's plugin on {node}", look)


def show_plugin_uses_the_api(cluster, node):
    """The plugin, and nothing else, writes this annotation."""
    pod = cluster.start_pod("echo.yaml", node)
    converge(pod.answers(), cluster.resident(other_than(cluster, node)).reaches(pod))
    annotations = cluster.status(pod).get()["metadata"].get("annotations", {})
    wanted = {str(ip_network(pod.address_in(family))) for family in cluster.profile.families}
    assert set(annotations.get("cni.projectcalico.org/podIPs", "").split(",")) == wanted


@pytest.mark.smoke
@pytest.mark.overlap
def test_credentials_of_the_plugin_work_on_every_node(cluster):
    """The API server accepts the credentials of Calico's plugin on every node.

    An installer once wrote an empty token (kube-aws#494).
    """
    converge(*(token_is_accepted(cluster, node) for node in cluster.nodes), timeout=10)
    each(lambda node: show_plugin_uses_the_api(cluster, node), cluster.nodes)


@pytest.mark.disruptive
def test_credentials_survive_a_restart_of_calico_node(cluster, worker):
    """The plugin's credentials still work after the calico-node pod is replaced.

    A token that is bound to a pod dies with it, and must be written anew (calico#5712).
    """
    before, old = token_on(worker), cluster.pod_of(cluster.cni.agent, worker)

    cluster.api.delete("Pod", old.name, old.namespace)

    converge(old.is_gone(), token_is_accepted(cluster, worker, other_than=before))
    show_plugin_uses_the_api(cluster, worker)


@pytest.mark.overlap
def test_runtime_reads_the_plugin_that_calico_shipped(cluster):
    """The runtime calls the very plugin that Calico's image holds.

    The installer and the runtime can each have their own folder (calico#9336).
    """
    agent = cluster.cni.agent
    daemons = cluster.api.get(agent.kind, agent.name, agent.namespace)
    installer = next(c for c in manifests.containers(daemons) if c["name"] == "install-cni")

    def compare(node):
        loaded = node.runtime.query("info")["cniconfig"]
        plugins = [p for each in loaded["Networks"] for p in each["Config"]["Plugins"]]
        assert "calico" in [plugin["Network"]["type"] for plugin in plugins], f"on {node}"
        places = [node.file(f"{folder}/calico") for folder in loaded["PluginDirs"]]
        found = [file for file in places if file.exists]
        assert found, f"the runtime on {node} looks in {loaded['PluginDirs']}, which has no calico"
        shipped = node.runtime.checksum_in_image(installer["image"], "/opt/cni/bin/calico")
        assert found[0].sha256sum == shipped, f"{found[0].path} on {node} is not the image's"

    each(compare, cluster.nodes)


class Newcomer:
    """A pod that is not yet created, under a policy that is, and admits one friend."""

    def __init__(self, cluster, node):
        self.stranger = cluster.resident(other_than(cluster, node))
        self.friend = cluster.start_pod("echo.yaml", self.stranger.node)
        self.pod = cluster.prepare_pod("echo.yaml", node)
        self._cluster = cluster
        self._policy = cluster.apply(
            "policies/ingress-from-pods.yaml",
            server=self.pod.selector,
            allowed=self.friend.selector,
        )
        converge(self.friend.answers())

    def is_closed(self):
        """Not so until the pod runs; one answer ends the wait."""

        def look():
            try:
                self.stranger.echo(self.pod, timeout=0.3)
            except NoAnswer as error:
                return Seen(True, str(error))
            raise Impossible(f"{self.pod} answered {self.stranger} before its policy applied")

        return Condition(f"{self.pod} runs, and is closed to {self.stranger}", look)

    def show_that_the_policy_closed_it(self):
        converge(self.is_closed(), self.friend.reaches(self.pod))
        expect(self.stranger.is_denied(self.pod, while_=self.friend.reaches(self.pod)), hold=2)
        self._cluster.delete(*self._policy)
        converge(self.stranger.reaches(self.pod))


@pytest.mark.overlap
def test_new_pod_is_never_open_before_its_policy_applies(cluster, worker):
    """Under a deny policy, a new pod is closed from its first packet."""
    newcomer = Newcomer(cluster, worker)

    newcomer.pod.create()

    newcomer.show_that_the_policy_closed_it()


@pytest.mark.disruptive
def test_new_pod_stays_closed_while_felix_is_behind(cluster, worker):
    """A new pod stays closed for as long as Felix has not programmed it.

    A gap of a moment could slip between two probes. With Felix frozen, it would last.
    """
    newcomer, neighbour = Newcomer(cluster, worker), cluster.resident(worker)
    path_is_open = newcomer.stranger.reaches(neighbour)
    converge(path_is_open)

    with faults.freeze(worker, *FELIX):
        newcomer.pod.create()
        converge(newcomer.is_closed(), path_is_open, hold=3)

    newcomer.show_that_the_policy_closed_it()


@pytest.mark.overlap
def test_kube_controllers_converges_and_holds(cluster):
    """calico-kube-controllers becomes ready and stays so.

    It reaches the API through the Service, where its forerunner timed out (kube-aws#494).
    """
    controllers = cluster.cni.controllers
    ready = controllers.is_ready(cluster.api)
    converge(ready)
    pod = controllers.pods(cluster.api)[0]
    runtime, about = cluster.node(pod["spec"]["nodeName"]).runtime, pod["metadata"]
    steady = RuntimePod(runtime, about["name"], about["namespace"]).keeps_its_containers()

    def look():
        settings = cluster.api.get(
            "crd.projectcalico.org/v1/KubeControllersConfiguration", "default"
        )
        running = settings.get("status", {}).get("runningConfig", {}).get("controllers", {})
        return Seen("node" in running, f"it runs {sorted(running)}")

    reported = Condition("kube-controllers has reported that its node controller runs", look)
    converge(always(steady), ready, reported, hold=15)


def claim_address(cluster, node, owner):
    """Have the IPAM plugin on `node` take an address, and with it a block, for the node `owner`."""
    network = {
        "cniVersion": "0.3.1",
        "name": "k8s-pod-network",
        "type": "calico",
        "nodename": owner,
        "datastore_type": "kubernetes",
        "ipam": {"type": "calico-ipam"},
        "kubernetes": {"kubeconfig": CALICO_CREDENTIALS},
    }
    script = (
        'CNI_COMMAND=$1 CNI_CONTAINERID=$2 CNI_ARGS="IgnoreUnknown=1;K8S_POD_NAME=$2;'
        'K8S_POD_NAMESPACE=$3" CNI_NETNS=/none CNI_IFNAME=eth0 CNI_PATH=/opt/cni/bin '
        "/opt/cni/bin/calico-ipam"
    )

    def call(command):
        config = json.dumps(network).encode()
        return node.shell.run(script, command, owner, cluster.namespace, stdin=config)

    defer(lambda: call("DEL"))
    call("ADD")


def holds_addresses(cluster, name, holds=True):
    def look():
        blocks = [block["cidr"] for block in cluster.cni.blocks(cluster.api, name)]
        addresses = sorted(cluster.cni.allocations(cluster.api, name))
        as_wanted = bool(blocks) == bool(addresses) == holds
        return Seen(as_wanted, f"blocks {blocks}, addresses {addresses}")

    return Condition(f"node {name} holds {'an' if holds else 'no'} address and block", look)


@pytest.mark.disruptive
@pytest.mark.needs("calico-ipam")
def test_kube_controllers_frees_the_addresses_of_a_deleted_node(cluster, worker):
    """calico-kube-controllers frees the addresses of a deleted node.

    The node has no machine, as after a loss, so nothing else can give them back.
    """
    name, _ = cluster.kit.allocate("lost-node")
    scheduled.apply(cluster.api, {"apiVersion": "v1", "kind": "Node", "metadata": {"name": name}})
    claim_address(cluster, worker, name)
    converge(holds_addresses(cluster, name), hold=3)

    cluster.api.delete("Node", name)

    converge(holds_addresses(cluster, name, holds=False), recovery="deleted node's addresses freed")
    expect(holds_addresses(cluster, worker.name))
