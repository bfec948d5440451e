"""A loopback port for kubectl, kept open by a small process for as long as its cluster stays."""

import subprocess
import sys
import time

import filelock

from bootgate.cluster import access, lifecycle, record
from bootgate.cluster.model import Cluster
from bootgate.core.errors import HostError
from bootgate.machines.relay import Relay, Tunnel


def kubeconfig(cluster: Cluster) -> str:
    route = cluster.access.route(cluster.control_plane)
    port = _open(cluster.name) if isinstance(route, Tunnel) else route
    return access.kubeconfig(cluster.control_plane, port)


def _open(name: str) -> int:
    proxy = subprocess.Popen(
        [sys.executable, "-m", __name__, name],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
    assert proxy.stdout
    if not (port := proxy.stdout.readline().strip()).isdigit():
        raise HostError(f"cannot open a port to the API server of {name}")
    return int(port)


def _keep(name: str) -> None:
    """Print the port, which may be an earlier keeper's."""
    folder = record.folder(name)
    lock, port_file = filelock.FileLock(folder / "door.lock"), folder / "door"
    with filelock.FileLock(folder / "door-opening.lock"):
        try:
            lock.acquire(blocking=False)
        except filelock.Timeout:
            print(port_file.read_text(), flush=True)
            return
        with lifecycle.existing(name, hold=False) as cluster:
            route = cluster.access.route(cluster.control_plane)
        assert isinstance(route, Tunnel)
        relay = Relay(route)
        port_file.write_text(str(relay.port))
    print(relay.port, flush=True)
    while port_file.exists():
        time.sleep(0.2)
    relay.close()


if __name__ == "__main__":
    _keep(sys.argv[1])
