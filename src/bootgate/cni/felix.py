"""What Calico and canal share: a release manifest, Felix, the plugin and kube-controllers."""

import re
from collections.abc import Sequence

from bootgate.artifacts.images import ImageResolver
from bootgate.cni import manifest
from bootgate.cni.base import CONFIG_FOLDER, PLUGIN_FOLDER, Cni, program_version
from bootgate.cni.calico_release import Release
from bootgate.cni.traits import Traits
from bootgate.config.profile import Profile
from bootgate.config.versions import Version, pins
from bootgate.core.errors import UsageError
from bootgate.kube.api import Api
from bootgate.kube.manifests import Object
from bootgate.kube.status import Workload
from bootgate.workloads.node import Node

FELIX_CONTAINER = "calico-node"
CREDENTIALS = f"{CONFIG_FOLDER}/calico-kubeconfig"
_VERSION = re.compile(r"\bv\d[\w.+-]*")
_NODE_NAME = "/var/lib/calico/nodename"
_KINDS = ("ippools", "blockaffinities", "felixconfigurations", "globalnetworkpolicies")
FELIX = Traits(
    pod_links=("cali",),
    chains=("cali-",),
    tables=("calico",),
    rule_comments=("cali:",),
    policy_chains=(("Felix", "cali-"),),
    kernel_trials=(
        *("ipset.hash:ip", "ipset.hash:net"),
        *(f"iptables.match.{name}" for name in ("multiport", "rpfilter", "set")),
    ),
    programs=("calico", "bird"),
    enforcing_processes=((FELIX_CONTAINER, "-felix", "Felix"),),
    node_name_file=_NODE_NAME,
    files=(_NODE_NAME, "/var/lib/calico/mtu"),
    resources=tuple(f"/apis/crd.projectcalico.org/v1/{kind}" for kind in _KINDS),
)


class FelixCni(Cni):
    agent: Workload
    controllers = Workload("Deployment", "kube-system", "calico-kube-controllers")
    # The release manifests that can be adapted to it. The first is the one to download.
    files: Sequence[str]

    @classmethod
    def require_supplies(cls, profile: Profile, resolver: ImageResolver) -> None:
        if profile.own_cni:
            super().require_supplies(profile, resolver)
            return
        major, minor, *_ = str(profile.kubernetes or pins()["default_kubernetes"]).split(".")
        Release.fitting(Version.parse(f"{major}.{minor}.0")).manifest(cls.files, resolver)

    def documents(self) -> list[Object]:
        file = Release.fitting(self.image.kubernetes).manifest(self.files, self.resolver)
        return manifest.read(file, self.profile)

    def adapt(self, documents: list[Object]) -> None:
        manifest.set_variables(self._felix(documents), {"FELIX_USAGEREPORTINGENABLED": "false"})
        self._refuse_other_editions(documents)
        controllers = manifest.find(documents, "Deployment", self.controllers.name)
        for container in manifest.containers(controllers) if controllers else ():
            # Its probe starts a program, which on a busy host takes more than the default second.
            container.get("readinessProbe", {}).setdefault("timeoutSeconds", 10)

    def workloads(self) -> list[Workload]:
        return [self.agent, self.controllers]

    def versions(self, api: Api, node: Node) -> dict[str, str]:
        said = {
            "calico": program_version(api, node, self.agent, FELIX_CONTAINER, "calico-node", "-v"),
            "calico-cni": node.shell.run('"$1" -v', f"{PLUGIN_FOLDER}/calico", check=False).stdout,
        }
        return {name: match[0] for name in said if (match := _VERSION.search(said[name]))}

    def _refuse_other_editions(self, documents: list[Object]) -> None:
        """Calico's release has manifests that cannot work alone, on any image."""
        variables = {e["name"]: e.get("value") for e in self._felix(documents).get("env") or []}
        settings = [str(each.get("data")) for each in documents if each["kind"] == "ConfigMap"]
        if any("<ETCD_IP>" in each for each in settings):
            raise self._unlike_the_release("etcd to use, only <ETCD_IP>")
        if "calico-ipam" in self.features and variables.get("CALICO_NETWORKING_BACKEND") == "none":
            raise self._unlike_the_release("network of its own, only policy")

    def _felix(self, documents: list[Object]) -> Object:
        for container in manifest.containers(self._part(documents, "DaemonSet", self.agent.name)):
            if container.get("name") == FELIX_CONTAINER:
                return container
        raise self._unlike_the_release(f"container {FELIX_CONTAINER}")

    def _part(self, documents: list[Object], kind: str, name: str) -> Object:
        if found := manifest.find(documents, kind, name):
            return found
        raise self._unlike_the_release(f"{kind} {name}")

    def _unlike_the_release(self, what: str) -> UsageError:
        return UsageError(
            f"{self.profile.own_cni} has no {what}. `cni: {self.profile.cni}` takes a "
            f"manifest like Calico's {self.files[0]}; `cni: custom` takes any other, unchanged"
        )
