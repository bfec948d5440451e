"""What every CNI tells about itself, and the one way that they are all installed."""

import functools
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence

from bootgate.addons import render
from bootgate.artifacts.images import ImageResolver, NodeImage, PodImage
from bootgate.cni import manifest, placeholders
from bootgate.cni.traits import Traits
from bootgate.config.profile import Profile
from bootgate.core import events, scope
from bootgate.core.converge import Condition, converge
from bootgate.core.families import Family, Network, networks
from bootgate.kube import manifests
from bootgate.kube.api import Api
from bootgate.kube.manifests import PROBE_NAMES, Object
from bootgate.kube.status import Workload
from bootgate.node.runtime import RuntimePod, crictl_command
from bootgate.workloads.node import Node

PLUGIN_FOLDER = "/opt/cni/bin"
CONFIG_FOLDER = "/etc/cni/net.d"
# Tests may ask for these with `needs`, and a CNI has them unless its `gaps` say otherwise:
# it leaves a changed configuration alone, keeps open sockets working, and polices static pods.
ASSUMED = frozenset({"cni-config", "kept-sockets", "static-pod-policy"})
_HOST_LOCAL_STATE = "/var/lib/cni/networks"


class Cni(ABC):
    # What tests may ask for with `needs`: "policy", "overlay", "agent", and its own name.
    features: frozenset[str] = frozenset()
    # Of the features that `doctor` knows, those that the nodes' kernel must have.
    kernel: Sequence[str] = ()
    # The reference plugins that it calls and does not ship.
    reference_plugins: Sequence[str] = ()
    # What wires pods up, and what turns NetworkPolicy objects into packet rules.
    agent: Workload | None = None
    enforcer: Workload | None = None
    enforcer_is_omitted = False
    # By IP family, why no policy is enforced for it.
    policy_gaps: Mapping[Family, str] = {}
    # For those of ASSUMED that it lacks, why.
    gaps: Mapping[str, str] = {}
    overlay_port: int | None = None
    traits = Traits()
    # By workload, the container that does its work, where the two are named differently.
    main_containers: Mapping[str, str] = {}
    # By node name, for those that do not run `image`.
    node_images: Mapping[str, NodeImage] = {}

    def __init__(self, profile: Profile, image: NodeImage, resolver: ImageResolver) -> None:
        self.profile, self.image, self.resolver = profile, image, resolver

    @classmethod
    def require_supplies(cls, profile: Profile, resolver: ImageResolver) -> None:
        """Refuse quickly if its parts cannot be had. There is no node image yet."""
        if documents := manifest.own(profile):
            scope.each(resolver.require_source_for, _image_names(documents, profile))

    @abstractmethod
    def documents(self) -> list[Object]:
        """Its upstream manifest, or one that names their images."""

    def adapt(self, documents: list[Object]) -> None:
        """Fit its manifest, or the user's, to the profile."""
        return

    def omit_enforcer(self) -> None:
        """Before `install`, for a cluster that is to have no policy. Not every CNI can."""
        return

    def require_enforcer(self, api: Api, nodes: Sequence[Node]) -> None:
        """For a policy that comes although the enforcer was omitted."""
        return

    def workloads(self) -> list[Workload]:
        """What must be ready."""
        return list(dict.fromkeys(each for each in (self.agent, self.enforcer) if each))

    def kernel_trials(self) -> tuple[str, ...]:
        """What it cannot work without, by the names under which a node's own kernel is tried."""
        links = [name for name in self.kernel if name in ("vxlan", "ipip")]
        links += ["veth"] * bool(self.traits.pod_links) + ["bridge"] * bool(self.traits.bridges)
        return (*(f"link.{name}" for name in links), *self.traits.kernel_trials)

    def container_of(self, workload: Workload) -> str:
        return self.main_containers.get(workload.name, workload.name)

    def leases(self, api: Api, node: Node) -> set[str]:
        """The addresses that were handed out on `node`, and not given back."""
        script = 'find "$1" -type f \\( -name "*.*.*.*" -o -name "*:*:*" \\) 2>/dev/null'
        files = node.shell.run(script, _HOST_LOCAL_STATE, check=False).stdout.split()
        return {file.rpartition("/")[2] for file in files}

    def ranges(self, api: Api, node: Node) -> list[Network]:
        """The networks from which the pods of `node` get their addresses."""
        cidrs = api.get("Node", node.name)["spec"].get("podCIDRs")
        return networks(",".join(cidrs)) if cidrs else []

    def versions(self, api: Api, node: Node) -> dict[str, str]:
        """What its running programs say of themselves."""
        return {}

    @functools.cached_property
    def images(self) -> dict[str, PodImage]:
        """Fetched on the host, by the references in the manifest."""
        if own := self.profile.own_cni:
            documents = self.manifest
            awaited = [] if self.profile.cni_ready else self.workloads()
            manifest.require_workable(own, documents, awaited, self.image.kubernetes)
        for folder in render.tools(self.profile.cni_chart) if self.profile.cni_chart else ():
            self.resolver.note_tool(folder)
        refs = _image_names(self.manifest, self.profile)
        found = scope.each(
            lambda r: self.resolver.pod_image(r, "manifest" if own else "bootgate"), refs
        )
        return dict(zip(refs, found, strict=True))

    @functools.cached_property
    def manifest(self) -> list[Object]:
        documents = manifest.own(self.profile, self.image.kubernetes) or self.documents()
        self.adapt(documents)
        return documents

    def install(self, api: Api, nodes: Sequence[Node]) -> None:
        scope.each(self.add_reference_plugins, nodes)
        for document in placeholders.fill(self.manifest, api, nodes[0]):
            for container in manifest.containers(document):
                if loaded := self.images.get(container["image"]):
                    container["image"] = loaded.ref
                container["imagePullPolicy"] = "Never"
            manifests.give_probe(document, nodes[0].kit.image)
            converge(api.applies(document))

    def ready(self, api: Api, nodes: int) -> list[Condition]:
        named = [Workload.parse(text) for text in self.profile.cni_ready]
        return [workload.is_ready(api, nodes) for workload in named or self.workloads()]

    def list_installed_plugins(self, node: Node, before: Mapping[str, str]) -> None:
        """Those that its installer overwrote were the image's, and are no longer under test."""
        for name, stamp in plugin_stamps(node).items():
            if stamp != before.get(name) and name not in self.reference_plugins:
                over = ", over the image's own" if name in before else ""
                events.record("added", f"{PLUGIN_FOLDER}/{name} from the CNI's installer{over}")

    def add_reference_plugins(self, node: Node) -> None:
        """Add those that the image never had, as its users do. One that was taken out stays out."""
        present = node.shell.run('ls -A "$1"', PLUGIN_FOLDER, check=False).stdout.split()
        removed = self.node_images.get(node.name, self.image).removed_plugins
        for name in set(self.reference_plugins) - {*present, *removed}:
            plugin = (self.resolver.cni_plugins() / name).read_bytes()
            node.shell.write(f"{PLUGIN_FOLDER}/{name}", plugin, 0o755)
            events.record("added", f"{events.ADDED_PLUGIN}{PLUGIN_FOLDER}/{name}")


def plugin_stamps(node: Node) -> dict[str, str]:
    """By name, something that changes whenever that plugin is written."""
    script = 'cd "$1" && stat -c "%i:%s:%Y %n" -- *'
    lines = node.shell.run(script, PLUGIN_FOLDER, check=False).stdout.splitlines()
    return {name: stamp for stamp, _, name in (line.partition(" ") for line in lines)}


def _image_names(documents: list[Object], profile: Profile) -> list[str]:
    named = {c["image"] for each in documents for c in manifest.containers(each)}
    return sorted({*named, *profile.cni_images} - {placeholders.KUBE_PROXY_IMAGE, *PROBE_NAMES})


def program_version(api: Api, node: Node, workload: Workload, container: str, *command: str) -> str:
    """What `command` prints inside that container of the workload's pod on `node`."""
    about = workload.pod_on(api, node.name)["metadata"]
    running = RuntimePod(node.runtime, about["name"], about["namespace"]).running(container)
    script = f'{crictl_command()} exec "$@" 2>&1'
    return node.shell.run(script, running[0].id, *command).stdout.strip() if running else ""
