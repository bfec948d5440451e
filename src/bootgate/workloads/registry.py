"""A registry on a node's own loopback, and pods whose image the node must pull from it."""

import json
import posixpath

from bootgate.core import events, paths, scope
from bootgate.core.converge import scaled
from bootgate.core.errors import HostError
from bootgate.kube import manifests
from bootgate.kube.api import Api
from bootgate.kube.manifests import Object
from bootgate.node.runtime import crictl_command
from bootgate.workloads import scheduled
from bootgate.workloads.node import Node
from bootgate.workloads.scheduled import ApiPod

# In the name of every image that it serves.
REPOSITORY = "bootgate-pull"


class Registry:
    """It lasts for one test. Its image is the probe, in layers that no node has yet."""

    def __init__(self, api: Api, node: Node, *, private: bool) -> None:
        opened = node.agent.call("open-registry", scaled(30))
        if "error" in opened:
            raise HostError(f"no registry could be started on {node}: {opened['error']}")
        self._api, self._node, self._private = api, node, private
        self._address, self._password = opened["result"]["address"], opened["result"]["password"]
        scope.defer(lambda: node.agent.call("close-registry", scaled(10), address=self._address))
        self.image = f"{self._address}/{REPOSITORY}/{'private' if private else 'public'}:1"
        scope.defer(lambda: node.shell.run(f'{crictl_command()} rmi "$1"', self.image, check=False))
        self._bypass_default_mirror()

    def start_pod(self) -> ApiPod:
        """An echo pod, with a pull secret if the registry is private."""
        secrets = [{"name": self._secret()}] if self._private else []
        patch = {"spec": {"imagePullSecrets": secrets}}
        pod = _PulledPod(self._api, self._node, paths.MANIFESTS / "echo.yaml", patch, {}, None)
        pod.image = self.image
        scope.defer(pod.remove)
        pod.create()
        return pod

    def _secret(self) -> str:
        name, kit = self._node.kit.allocate("pull")[0], self._node.kit
        login = {"auths": {self._address: {"username": "bootgate", "password": self._password}}}
        secret = {
            "apiVersion": "v1",
            "kind": "Secret",
            "metadata": {"name": name, "namespace": kit.namespace},
            "type": "kubernetes.io/dockerconfigjson",
            "stringData": {".dockerconfigjson": json.dumps(login)},
        }
        scheduled.apply(self._api, secret)
        return name

    def _bypass_default_mirror(self) -> None:
        """A mirror for all registries would get this pull too, outside the cluster's network."""
        shell = self._node.shell
        for root in self._node.runtime.config().hosts_folders:
            if shell.read(posixpath.join(root, "_default/hosts.toml")) is not None:
                own, url = posixpath.join(root, self._address), f"http://{self._address}"
                scope.defer(lambda: shell.run('rm -rf "$1"', own))  # noqa: B023 (it returns)
                shell.write(f"{own}/hosts.toml", f'server = "{url}"\n[host."{url}"]\n')
                events.record("added", f"a hosts.toml in {root} for bootgate's own registry")
                return


class _PulledPod(ApiPod):
    image = ""

    @property
    def manifest(self) -> Object:
        whole = super().manifest
        for container in manifests.containers(whole):
            container.update(image=self.image, imagePullPolicy="IfNotPresent")
        return whole
