"""A registry on a node itself, and pods whose image the node must pull from it."""

import base64
import json
import posixpath
import re
from typing import Any, Literal

from bootgate.core import events, paths, scope
from bootgate.core.converge import scaled
from bootgate.core.errors import ClusterError, HostError
from bootgate.core.process import CommandTimeout
from bootgate.kube import manifests
from bootgate.kube.api import Api
from bootgate.kube.manifests import Object
from bootgate.node.runtime import crictl_command
from bootgate.workloads import oci, scheduled, views
from bootgate.workloads.node import Node
from bootgate.workloads.scheduled import ApiPod

# In the name of every image that it serves.
REPOSITORY = "bootgate-pull"
_PULL_SECONDS = 90
# A runtime pulls from here with no certificate.
_LOOPBACK = "127.0.0.1"


class Registry:
    """It lasts for one test. Its images have the probe, in layers that no node has yet."""

    def __init__(
        self,
        api: Api,
        node: Node,
        *,
        private: bool = False,
        tls: Literal["", "tls", "mutual-tls"] = "",
        host: str = _LOOPBACK,
    ) -> None:
        self._api, self._node, self._private = api, node, private
        opened = self._ask("open-registry", address=host, protocol=tls)
        self.address, self._password = opened["address"], opened["password"]
        scope.defer(lambda: node.agent.call("close-registry", scaled(10), address=self.address))
        self.url = f"{'https' if tls else 'http'}://{self.address}"
        # With TLS, "ca.pem" and "client.pem".
        self.certificates: dict[str, str] = opened.get("certificates", {})
        self._base, self._arch = oci.Layer(**opened["layer"]), opened["arch"]
        self._images: list[str] = []
        scope.defer(self._remove_images)
        self.hosts_folders = node.runtime.config().hosts_folders
        self._bypass_default_mirror()

        builder = self.builder()
        tars = oci.tar(oci.file("removed")), oci.tar(oci.file(".wh.removed"), oci.file("added"))
        made = builder.image(tars, {"Entrypoint": ["/probe"]})
        self.image = self.publish(builder, made, "1", "private" if private else "public")

    def builder(self) -> oci.Builder:
        return oci.Builder(self._base, self._arch)

    def publish(self, builder: oci.Builder, image: Object, tag: str, guard: str = "public") -> str:
        """Gives its name; with no tag, by digest. `guard` is one of those in registry.go."""
        stock = builder.blobs | ({tag: builder.blobs[image["digest"]]} if tag else {})
        encoded = {name: base64.b64encode(content).decode() for name, content in stock.items()}
        self._ask("stock-registry", address=self.address, stock=encoded)
        version = f":{tag}" if tag else f"@{image['digest']}"
        return self.name(f"{guard}{version}")

    def name(self, image: str) -> str:
        """Whatever is pulled under it is removed when the test is over."""
        self._images.append(whole := f"{self.address}/{REPOSITORY}/{image}")
        return whole

    def pull(self, image: str) -> str:
        """Through the CRI, with the password. Gives why the runtime refuses, if it does."""
        script = f'{crictl_command()} pull --creds "$1" "$2"'
        login = f"bootgate:{self._password}"
        try:
            done = self._node.shell.run(script, login, image, timeout=_PULL_SECONDS, check=False)
        except CommandTimeout:
            late = f"{self._node} did not pull {image} in {scaled(_PULL_SECONDS):.0f} s"
            raise ClusterError(late, failure=self._node.about()) from None
        if done.ok:
            return ""
        said = done.stderr.strip().rpartition("\n")[2].replace('\\"', '"').removesuffix('"')
        return views.definite(re.sub(r"^.*?pulling image: ", "", said) or done.describe())

    def set_hosts(self, text: str) -> str:
        """Write its hosts.toml into the first folder that the image's settings name."""
        own = posixpath.join(self.hosts_folders[0], self.address)
        shell = self._node.shell
        # The uppermost folder that is made for it, which other registries may come to share.
        script = 'd=$1; while [ ! -e "$d" ]; do top=$d; d=$(dirname "$d"); done; echo "$top"'
        top = shell.run(script, own).stdout.strip() or own
        prune = 'rm -rf "$1"; [ "$1" = "$2" ] || find "$2" -depth -type d -empty -delete || true'
        scope.defer(lambda: shell.run(prune, own, top))
        shell.write(path := f"{own}/hosts.toml", text)
        events.record(
            "added", f"a hosts.toml in {self.hosts_folders[0]} for bootgate's own registry"
        )
        return path

    def start_pod(self) -> ApiPod:
        """An echo pod, with a pull secret if the registry is private."""
        secrets = [{"name": self._secret()}] if self._private else []
        patch = {"spec": {"imagePullSecrets": secrets}}
        pod = _PulledPod(self._api, self._node, paths.MANIFESTS / "echo.yaml", patch, {}, None)
        pod.image = self.image
        scope.defer(pod.remove)
        pod.create()
        return pod

    def _ask(self, op: str, **fields: object) -> Any:
        answer = self._node.agent.call(op, scaled(30), **fields)
        if "error" in answer:
            raise HostError(f"no registry could be run on {self._node}: {answer['error']}")
        return answer["result"]

    def _remove_images(self) -> None:
        script = f'{crictl_command()} rmi "$@"'
        self._node.shell.run(script, *self._images, timeout=_PULL_SECONDS, check=False)

    def _secret(self) -> str:
        name, kit = self._node.kit.allocate("pull")[0], self._node.kit
        login = {"auths": {self.address: {"username": "bootgate", "password": self._password}}}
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
        files = (posixpath.join(root, "_default/hosts.toml") for root in self.hosts_folders)
        if any(self._node.shell.read(path) is not None for path in files):
            self.set_hosts(f'server = "{self.url}"\n[host."{self.url}"]\n')


class _PulledPod(ApiPod):
    image = ""

    @property
    def manifest(self) -> Object:
        whole = super().manifest
        for container in manifests.containers(whole):
            container.update(image=self.image, imagePullPolicy="IfNotPresent")
        return whole
