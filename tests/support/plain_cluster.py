"""A cluster as somebody else would make it, with kind or kubeadm alone, in the private engine.

bootgate only supplies the node image, which keeps the host closed, and removes the containers.
The network is the reference plugins with a route to each node, which bootgate has no name for.
"""

import json
import sys
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import yaml

from bootgate.artifacts import gomod
from bootgate.cluster import lifecycle
from bootgate.config.profile.options import ClusterOptions
from bootgate.core import process, scope
from bootgate.core.converge import Condition, Seen, converge
from bootgate.machines import containers
from bootgate.machines.engine import Engine
from bootgate.providers import settings

ADMIN = "/etc/kubernetes/admin.conf"
TOKEN = "abcdef.0123456789abcdef"


@dataclass
class Plain:
    engine: Engine
    kubeconfig: Path
    control_plane: str
    old: str
    new: str

    def sh(self, node, script, stdin=b"", check=True):
        machine = containers.Container(self.engine, node, "worker")
        argv = machine.argv(["bash", "-c", script])
        return process.run(argv, env=machine.env, stdin=stdin, timeout=300, check=check).stdout

    def kubectl(self, words, stdin=b"", check=True):
        return self.sh(self.control_plane, f"kubectl --kubeconfig {ADMIN} {words}", stdin, check)

    def init_of(self, node):
        """The id of its first process here. The engine counts in a PID namespace of its own."""
        network = self.sh(node, "stat -Lc %i /proc/1/ns/net").strip()
        return process.run(["lsns", "-no", "PID", network], timeout=30).stdout.split()[0]

    @property
    def bootgate(self):
        """Where the API server's address leads to this cluster. It needs the engine's `env`."""
        return self.engine.in_network([sys.executable, "-m", "bootgate"])


@contextmanager
def made_by(tool, folder):
    profile = folder / "plain.yaml"
    profile.write_text(f"provider: {tool}\ncni: flannel\nworkers: 2\n")
    with lifecycle.new(ClusterOptions(profile=str(profile), engine="private")) as supplied:
        engine = supplied.provider.site.engine
        plain = Plain(engine, folder / "kubeconfig", *(node.name for node in supplied.nodes))
        patches = [
            {"kind": "ClusterConfiguration", **settings.cluster(supplied.profile, supplied.image)},
            {
                "kind": "KubeletConfiguration",
                **settings.kubelet(supplied.image, engine.cgroup_version),
            },
        ]
        {"kind": _with_kind, "kubeadm": _with_kubeadm}[tool](plain, supplied, patches)
        _connect_pods(plain)
        yield plain


def _with_kind(plain, supplied, patches):
    engine, name = plain.engine, containers.prefix(supplied.name)
    containers.create_network(engine, supplied.name)
    config = {
        "kind": "Cluster",
        "apiVersion": "kind.x-k8s.io/v1alpha4",
        "networking": {"disableDefaultCNI": True},
        "kubeadmConfigPatches": list(map(json.dumps, patches)),
        "nodes": [{"role": node.role} for node in supplied.nodes],
    }
    argv = [str(gomod.kind()), "create", "cluster", f"--name={name}", "--config=-"]
    argv += [f"--image={supplied.image.boot_ref}", f"--kubeconfig={plain.kubeconfig}"]
    env = engine.env | {"KIND_EXPERIMENTAL_DOCKER_NETWORK": name}
    process.run(engine.in_network(argv), env=env, stdin=json.dumps(config).encode(), timeout=400)


def _with_kubeadm(plain, supplied, patches):
    supplied.group.start(supplied.images)
    converge(*(node.runtime.answers() for node in supplied.nodes))
    cluster, kubelet = patches
    version = {"apiVersion": "kubeadm.k8s.io/v1beta3"}
    in_a_container = {"cgroupRoot": "/kubelet", "failSwapOn": False}
    documents = [
        version | {"kind": "InitConfiguration", "bootstrapTokens": [{"token": TOKEN}]},
        version
        | cluster
        | {"networking": {"podSubnet": "10.244.0.0/16"}}
        | {"kubernetesVersion": f"v{supplied.image.kubernetes}"},
        {"apiVersion": "kubelet.config.k8s.io/v1beta1"} | kubelet | in_a_container,
        {
            "apiVersion": "kubeproxy.config.k8s.io/v1alpha1",
            "kind": "KubeProxyConfiguration",
            "conntrack": {"maxPerCore": 0},
        },
    ]
    unchecked = "--ignore-preflight-errors=all"
    init = f"cat >/root/kubeadm.yaml; kubeadm init --config /root/kubeadm.yaml {unchecked}"
    plain.sh(plain.control_plane, init, yaml.safe_dump_all(documents).encode())
    join = plain.sh(plain.control_plane, "kubeadm token create --print-join-command").strip()
    scope.each(lambda node: plain.sh(node, f"{join} {unchecked}"), (plain.old, plain.new))
    plain.kubeconfig.write_text(plain.sh(plain.control_plane, f"cat {ADMIN}"))


def _connect_pods(plain):
    nodes = {}

    def look():
        for node in json.loads(plain.kubectl("get nodes -o json"))["items"]:
            address = node["status"]["addresses"][0]["address"]
            nodes[node["metadata"]["name"]] = node["spec"].get("podCIDR"), address
        return Seen(len(nodes) == 3 and all(cidr for cidr, _ in nodes.values()), str(nodes))

    converge(Condition("every node has a pod CIDR", look), timeout=120)
    for name, (cidr, _) in nodes.items():
        ipam = {"type": "host-local", "subnet": cidr, "routes": [{"dst": "0.0.0.0/0"}]}
        network = {"cniVersion": "0.3.1", "name": "own", "plugins": [{"type": "ptp", "ipam": ipam}]}
        routes = [f"ip route add {to} via {via}" for to, via in nodes.values() if to != cidr]
        script = "mkdir -p /etc/cni/net.d; cat >/etc/cni/net.d/10-own.conflist"
        plain.sh(name, "; ".join([*routes, script]), json.dumps(network).encode())
    plain.kubectl("wait --for=condition=Ready nodes --all --timeout=120s")
    plain.kubectl("-n kube-system rollout status deployment/coredns --timeout=120s")
