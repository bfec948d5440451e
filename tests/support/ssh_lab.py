"""Node containers with a real sshd, to play the user's own hosts."""

import json
import os
import secrets
import shlex
from contextlib import contextmanager
from unittest import mock

from bootgate.artifacts.images import ImageResolver, Request
from bootgate.cluster import record
from bootgate.core import process, scope
from bootgate.core.converge import Condition, Seen, converge
from bootgate.machines import containers
from bootgate.machines.engine import open_engine

# `ops` has sudo, and `guest` has not.
_SERVE = """
for user in ops guest; do useradd --create-home --password '*' $user; done
echo 'ops ALL=(ALL) NOPASSWD: ALL' > /etc/sudoers.d/ops
for home in /root /home/ops /home/guest; do
    mkdir -p $home/.ssh && echo "$1" > $home/.ssh/authorized_keys
done
systemctl enable --quiet --now ssh && cat /etc/ssh/ssh_host_ed25519_key.pub
"""


def new_key(path):
    process.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", path], timeout=30)
    return path.with_suffix(".pub").read_text().strip()


class Lab:
    """The hosts are `node1`, `node2` and so on in `ssh_config`."""

    def __init__(self, engine, name, folder, count):
        self.engine, self.folder = engine, folder
        self.ssh_config, self.known_hosts = folder / "ssh_config", folder / "known_hosts"
        resolver = ImageResolver(Request(), engine, engine.arch)
        # kindest/node has no sshd.
        with mock.patch.dict(os.environ, BOOTGATE_IMAGE_SOURCE="packages"):
            self.image = resolver.node_image()
        public, subnet = new_key(folder / "key"), containers.create_fixed_network(engine, name)
        self.addresses = {f"node{n}": str(subnet[10 + n]) for n in range(1, count + 1)}
        self.containers = {host: f"{containers.prefix(name)}-{host}" for host in self.addresses}
        keys = scope.each(lambda host: self._boot(name, host, public), self.addresses)
        self.known_hosts.write_text("".join(keys))
        self._probe = resolver.probe().binary
        self.ssh_config.write_text(
            "".join(
                f"Host {host}\n  HostName {address}\n  ProxyCommand {self._way(host)}\n"
                for host, address in self.addresses.items()
            )
            + f"Host *\n  User ops\n  IdentityFile {folder / 'key'}\n  IdentityAgent none\n"
            + f"  UserKnownHostsFile {self.known_hosts}\n  GlobalKnownHostsFile /dev/null\n"
        )

    def run(self, host, script, *args, check=True):
        """Behind SSH's back."""
        command = ["exec", self.containers[host], "sh", "-c", script, "sh", *args]
        return self.engine.run(*command, check=check, timeout=180)

    def profile(self, folder, *hosts, ssh_config=None, **keys):
        """A profile file. A host is its `ssh` value or its keys; the first is the control plane."""
        listed = [
            {"role": "worker" if number else "control-plane", "disposable": True}
            | ({"ssh": host} if isinstance(host, str) else host)
            for number, host in enumerate(hosts)
        ]
        config = folder / "kubeadm.yaml"
        config.write_text(json.dumps({"kind": "ClusterConfiguration", **self.image.kubeadm}))
        whole = {
            "provider": "kubeadm",
            "cni": "flannel",
            "hosts": listed,
            "sshConfig": str(ssh_config or self.ssh_config),
            "kubeadmConfig": str(config),
        }
        (folder / "lab.yaml").write_text(json.dumps(whole | keys))
        return folder / "lab.yaml"

    def _way(self, host):
        if self.engine.private:
            return shlex.join(self.engine.in_network([str(self._probe), "pipe", "%h:%p"]))
        # This host may have no route to the network of the user's engine.
        inside = ["exec", "-i", self.containers[host], "socat", "-", "TCP:%h:%p"]
        return shlex.join(self.engine.argv(*inside))

    def _boot(self, name, host, public):
        engine, container = self.engine, self.containers[host]
        # As a real machine does, it comes back from a reboot by itself.
        options = [*containers.system_options(engine), "--restart=always", self.image.boot_ref]
        containers.create(engine, name, container, self.addresses[host], *options)
        engine.run("start", container)

        def look():
            state = self.run(host, "systemctl is-system-running", check=False).stdout.strip()
            return Seen(state in ("running", "degraded"), state)

        converge(Condition(f"{host} has booted", look), timeout=180)
        return f"{self.addresses[host]} {self.run(host, _SERVE, public).stdout}"


@contextmanager
def ssh_lab(folder, count):
    name = f"lab-{secrets.token_hex(3)}"
    # Held as a cluster is, so that other runs spare it while it lives and remove it if it dies.
    with open_engine("auto") as engine, record.holding(name):
        try:
            yield Lab(engine, name, folder, count)
        finally:
            containers.remove(engine, name)
            record.forget(name)
