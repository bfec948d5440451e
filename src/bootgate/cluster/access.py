"""The way from this host to a control plane's API server."""

import threading
from collections.abc import Callable, Set
from pathlib import Path
from urllib.parse import urlsplit

import yaml

from bootgate.core.errors import ClusterError
from bootgate.kube.api import SERVER_NAME, Api
from bootgate.kube.manifests import Object
from bootgate.machines.base import PROBE_PATH
from bootgate.machines.groups import API_PORT
from bootgate.machines.relay import Relay, Tunnel
from bootgate.workloads.node import Node

_ADMIN = "/etc/kubernetes/admin.conf"


class ApiAccess:
    def __init__(self, probe: Path, folder: Path) -> None:
        self._probe, self._folder = probe, folder
        self._open: dict[str, tuple[Api, Relay | None]] = {}
        self._lock = threading.Lock()

    def api(self, node: Node) -> Api:
        return self._once(node.name, node, node, lambda: self.route(node))

    def front(self, control_plane: Node, client: Node) -> Api:
        """The API as `client` gets it: through the load balancer, if there is one."""

        def route() -> Tunnel:
            pipe = [PROBE_PATH, "pipe", endpoint(control_plane)]
            return Tunnel(client.machine.argv(pipe), client.machine.env)

        return self._once(f"from {client.name}", control_plane, client, route)

    def route(self, node: Node) -> int | Tunnel:
        return node.machine.connect(API_PORT, self._probe)

    def drop_connections(self) -> None:
        """A machine that went off has closed none of them."""
        with self._lock:
            for api, _ in self._open.values():
                api.close()

    def forget(self, node: Node) -> None:
        """Another machine may come to have its name."""
        self._close({node.name, f"from {node.name}"})

    def close(self) -> None:
        self._close(self._open.keys())

    def _close(self, keys: Set[str]) -> None:
        with self._lock:
            for api, relay in map(self._open.pop, self._open.keys() & keys):
                api.close()
                if relay:
                    relay.close()

    def _once(self, key: str, issuer: Node, via: Node, find: Callable[[], int | Tunnel]) -> Api:
        with self._lock:
            if key not in self._open:
                admin, route = _admin(issuer), find()
                relay = Relay(route) if isinstance(route, Tunnel) else None
                port = relay.port if relay else route
                assert isinstance(port, int)
                self._open[key] = Api(port, admin, self._folder, via.machine.require_way), relay
            return self._open[key][0]


def endpoint(control_plane: Node) -> str:
    """The HOST:PORT that the cluster's own clients are given."""
    return urlsplit(str(_admin(control_plane)["clusters"][0]["cluster"]["server"])).netloc


def kubeconfig(node: Node, port: int) -> str:
    """The administrator's kubeconfig, for a loopback port that leads to `node`."""
    admin = _admin(node)
    here = {"server": f"https://127.0.0.1:{port}", "tls-server-name": SERVER_NAME}
    admin["clusters"][0]["cluster"].update(here)
    return yaml.safe_dump(admin)


def _admin(node: Node) -> Object:
    loaded = yaml.safe_load(node.shell.read(_ADMIN) or b"")
    if not isinstance(loaded, dict) or not loaded.get("users"):
        raise ClusterError(f"{node.name} has no {_ADMIN} yet")
    return loaded
