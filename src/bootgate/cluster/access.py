"""The way from this host to a control plane's API server."""

import threading
from pathlib import Path

import yaml

from bootgate.api import SERVER_NAME, Api
from bootgate.errors import ClusterError
from bootgate.machines.relay import Relay, Tunnel
from bootgate.manifests import Object
from bootgate.node.host import Node

API_PORT = 6443
_ADMIN = "/etc/kubernetes/admin.conf"


class Access:
    def __init__(self, probe: Path, folder: Path) -> None:
        self._probe, self._folder = probe, folder
        self._open: dict[str, tuple[Api, Relay | None]] = {}
        self._lock = threading.Lock()

    def api(self, node: Node) -> Api:
        with self._lock:
            if node.name not in self._open:
                admin, route = _admin(node), self.route(node)
                relay = Relay(route) if isinstance(route, Tunnel) else None
                port = relay.port if relay else route
                assert isinstance(port, int)
                api = Api(port, admin, self._folder, node.machine.require_way)
                self._open[node.name] = api, relay
            return self._open[node.name][0]

    def route(self, node: Node) -> int | Tunnel:
        return node.machine.connect(API_PORT, self._probe)

    def close(self) -> None:
        with self._lock:
            for api, relay in self._open.values():
                api.close()
                if relay:
                    relay.close()
            self._open.clear()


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
