"""The keys of a profile, and the rules between them."""

from pathlib import Path
from typing import Annotated, Any, Literal, get_args

from pydantic import AfterValidator, BeforeValidator, ValidationInfo, model_validator

from bootgate.config.profile import subnets, values
from bootgate.config.profile.addons import Addon, Chart
from bootgate.config.profile.fields import ONE_OR_MORE, File, Folder, Image, Workload
from bootgate.config.profile.subnets import IpFamily
from bootgate.config.profile.vm import Vm
from bootgate.config.userfile import Refusal, SettingsFile
from bootgate.core.families import Family

MAX_NODES = 32
Provider = Literal["kind", "kubeadm"]
Cni = Literal["flannel", "calico", "calico-ipip", "canal", "cilium", "custom"]
ProxyMode = Literal["iptables", "nftables", "ipvs", "none"]
Role = Literal["control-plane", "worker"]

_ONLY_FOR = {
    "kind_config": "kind",
    "hosts": "kubeadm",
    "vm": "kubeadm",
    "ssh_config": "kubeadm",
    "control_plane_endpoint": "kubeadm",
    "load_balancer": "kubeadm",
    "kubeadm_config": "kubeadm",
    "kubeadm_patches": "kubeadm",
}


def _ssh(text: str) -> str:
    values.ssh_target(text)
    return text.removeprefix("ssh://")


def _chart(given: Any) -> Any:
    return {"chart": given} if isinstance(given, str) else given


Subnet = Annotated[str, BeforeValidator(values.subnets)]
NameStart = Annotated[str, AfterValidator(values.name_start)]


class SshHost(SettingsFile, use_attribute_docstrings=True):
    ssh: Annotated[str, AfterValidator(_ssh)]
    """`[USER@]HOST[:PORT]`, or a name from `sshConfig`. It takes no ssh options."""
    role: Annotated[Role, BeforeValidator(values.one_of(*get_args(Role)))]
    """`control-plane` or `worker`. The node counts follow from these."""
    disposable: bool = False
    """Must be `true`: bootgate resets, reboots and breaks the machine."""
    address: Annotated[str, AfterValidator(values.address)] | None = None
    """The IPv4 address at which other nodes reach it, if ssh uses another."""
    identity_file: File | None = None
    """A private key."""
    reboots: bool = True
    """`false` for a machine that would not come back as it was. Reboots are then not covered."""
    late: bool = False
    """`true` on one worker holds it back, for the scenarios in which a node joins late."""

    @property
    def target(self) -> values.SshTarget:
        return values.ssh_target(self.ssh)


class NodeSpec(SettingsFile, use_attribute_docstrings=True):
    """With neither an image nor a version, it runs the image under test."""

    role: Annotated[Role, BeforeValidator(values.one_of(*get_args(Role)))]
    """`control-plane` or `worker`."""
    image: Image | None = None
    """This node's own image: a reference, an archive or a disk."""
    kubernetes: Annotated[str, AfterValidator(values.kubernetes_version)] | None = None
    """This node's own version, with that release's image."""

    @property
    def has_own_image(self) -> bool:
        return bool(self.image or self.kubernetes)


class Profile(SettingsFile, use_attribute_docstrings=True):
    """What cluster to build. Paths are relative to the profile, and must exist."""

    name: str = ""
    """What reports and waivers call the profile. The default is the file's name."""
    origin: str = ""
    """Set by bootgate and refused in a file: the name or path that gives this profile again."""
    provider: Annotated[Provider, BeforeValidator(values.one_of(*get_args(Provider)))]
    """`kind` or `kubeadm`."""
    cni: Annotated[Cni, BeforeValidator(values.one_of(*get_args(Cni)))]
    """`flannel`, `calico`, `calico-ipip`, `canal`, `cilium`, or `custom` for your own."""
    kubernetes: Annotated[str, AfterValidator(values.kubernetes_version)] | None = None
    """`1.34.3`, or `1.34` for the newest pinned patch. The default is the image's version, or
    `default_kubernetes` in `clusters/versions.yaml`."""
    image: Image | None = None
    """The node image: a reference, an archive or a disk. The default is the release's own."""
    control_planes: int = 1
    """How many control planes. More than 1 needs kubeadm."""
    workers: int = 1
    """How many workers, which may be 0. A cluster has at most 32 nodes."""
    nodes: tuple[NodeSpec, ...] = ()
    """In place of `controlPlanes` and `workers`, a list in which each node can have its own
    image."""
    load_balancer: bool = False
    """Put one in front of a single control plane too, so that others can join it (kubeadm)."""
    ip_family: Annotated[IpFamily, BeforeValidator(values.one_of(*get_args(IpFamily)))] = "ipv4"
    """`ipv4`, `ipv6` or `dual`. canal has only `ipv4`."""
    pod_subnet: Subnet = "10.244.0.0/16"
    """For IPv4, /8 or smaller, with a /24 for each node. For IPv6, /48 or smaller, with a /64 for
    each node, and `fd00:10:244::/56` by default. Dual stack takes one of each, the primary
    first."""
    service_subnet: Subnet = "10.96.0.0/16"
    """Apart from `podSubnet`, with the families in the same order. For IPv4, /12 to /27. For IPv6,
    /108 to /123, and `fd00:10:96::/112` by default."""
    kube_proxy_mode: Annotated[ProxyMode, BeforeValidator(values.one_of(*get_args(ProxyMode)))] = (
        "iptables"
    )
    """`iptables`, `nftables` (from Kubernetes 1.31), `ipvs`, or `none` for a CNI that serves
    Services itself, as `cilium` does."""
    hosts: tuple[SshHost, ...] = ()
    """Your own machines, in place of containers (kubeadm)."""
    # Set, by `ClusterOptions.resolve` if need be, exactly when a disk boots as a machine.
    vm: Vm | None = None
    """What each virtual machine gets when the image is a disk (kubeadm)."""
    ssh_config: File | None = None
    """An ssh configuration file for `hosts` (kubeadm)."""
    control_plane_endpoint: Annotated[str, AfterValidator(values.endpoint)] | None = None
    """`HOST[:PORT]` of your own load balancer. Several control planes on `hosts` or virtual
    machines need it (kubeadm)."""
    registry_mirror: Annotated[str, AfterValidator(values.mirror)] | None = None
    """`HOST[:PORT][/PATH]` to pull through, with `http://` in front for one without TLS."""
    image_repository: Annotated[str, AfterValidator(values.repository)] | None = None
    """kubeadm's `imageRepository`."""
    registry_ca: File | None = None
    """The mirror's CA certificate."""
    pod_images: Annotated[tuple[Image, ...], ONE_OR_MORE] = ()
    """References or archives to load into every node, for your own tests."""
    approve_serving_certificates: bool = False
    """Approve the kubelets' requests for serving certificates."""
    kind_config: File | None = None
    """Your own kind configuration. Each setting takes effect or is refused by name (kind)."""
    kubeadm_config: File | None = None
    """Your own kubeadm configuration. Each setting takes effect or is refused by name (kubeadm)."""
    kubeadm_patches: Folder | None = None
    """A folder of kubeadm patches, such as `kube-apiserver+merge.yaml` (kubeadm)."""
    cni_manifest: File | None = None
    """Your own manifest for the CNI, with any `cni`. `custom` needs this or `cniChart`."""
    cni_chart: Annotated[Chart, BeforeValidator(_chart)] | None = None
    """A Helm chart in place of `cniManifest`: its path, or the keys below."""
    cni_ready: Annotated[tuple[Workload, ...], ONE_OR_MORE] = ()
    """The CNI's workloads that must be ready, as `daemonset/NAMESPACE/NAME` or
    `deployment/NAMESPACE/NAME`. `custom` needs them."""
    cni_policy: bool = False
    """Whether a `custom` CNI enforces NetworkPolicy."""
    cni_images: Annotated[tuple[str, ...], ONE_OR_MORE] = ()
    """Images to load that the CNI's manifest does not name, such as those that an operator
    starts."""
    cni_chains: Annotated[tuple[NameStart, ...], ONE_OR_MORE] = ()
    """How the names of a `custom` CNI's iptables chains and nftables tables begin, so that they are
    not taken for the image's."""
    cni_links: Annotated[tuple[NameStart, ...], ONE_OR_MORE] = ()
    """How the names of a `custom` CNI's network links begin."""
    addons: tuple[Addon, ...] = ()
    """Your manifests, kustomize folders and Helm charts. They are installed in this order, and
    tested."""

    @property
    def own_cni(self) -> Path | None:
        """The user's manifest or chart."""
        return self.cni_chart.chart if self.cni_chart else self.cni_manifest

    @property
    def families(self) -> tuple[Family, ...]:
        """The primary one first."""
        return subnets.families_of(self.service_subnet)

    @property
    def node_count(self) -> int:
        return self.control_planes + self.workers

    @property
    def node_specs(self) -> list[NodeSpec]:
        """One for each node, control planes first."""
        counts: dict[Role, int] = {"control-plane": self.control_planes, "worker": self.workers}
        counted = [NodeSpec(role=role) for role, count in counts.items() for _ in range(count)]
        return sorted(self.nodes, key=lambda node: node.role) or counted

    @property
    def is_balanced(self) -> bool:
        """Whether bootgate puts one address in front of the control planes."""
        return (self.load_balancer or self.control_planes > 1) and not self.control_plane_endpoint

    @model_validator(mode="after")
    def _check(self, info: ValidationInfo) -> "Profile":
        if info.context and self.origin:
            raise Refusal("bootgate sets this itself; remove it", "origin")
        for key, provider in _ONLY_FOR.items():
            if getattr(self, key) and self.provider != provider:
                raise Refusal(f"this needs `provider: {provider}`", key)
        if self.hosts:
            self._check_hosts()
        elif info.context and "hosts" in self.model_fields_set:
            raise Refusal("the list is empty; remove it to run on containers", "hosts")
        if self.nodes:
            self._check_nodes()
        elif info.context and "nodes" in self.model_fields_set:
            raise Refusal("the list is empty; remove it, or list a control plane", "nodes")
        if self.load_balancer and (self.hosts or self.control_plane_endpoint):
            raise Refusal(
                "your own hosts and controlPlaneEndpoint go with your own load balancer; remove it",
                "load_balancer",
            )
        if self.vm and self.hosts:
            raise Refusal("your own hosts are not bootgate's to boot; remove one of the two", "vm")
        if self.vm and self.control_planes > 1 and not self.control_plane_endpoint:
            raise Refusal(
                "virtual machines get no load balancer; use 1, or set controlPlaneEndpoint",
                "control_planes",
            )
        self._check_counts()
        self._settle_subnets()
        self._check_network()
        self._check_cni()
        self._check_addons()
        if (
            self.kube_proxy_mode == "nftables"
            and int((self.kubernetes or "1.31").split(".")[1]) < 31
        ):
            raise Refusal("nftables mode needs Kubernetes 1.31 or later", "kube_proxy_mode")
        return self

    def _check_hosts(self) -> None:
        if self.image:
            raise Refusal("your own hosts already run their image; remove one of the two", "image")
        seen = set()
        for index, host in enumerate(self.hosts):
            if not host.disposable:
                raise Refusal(
                    f"bootgate resets, reboots and breaks {host.ssh}; "
                    "set `disposable: true` if nothing on it matters",
                    *("hosts", index, "disposable"),
                )
            place = host.target.host.lower(), host.target.port or 22
            if place in seen:
                raise Refusal(f"{host.ssh} is listed twice", "hosts", index, "ssh")
            seen.add(place)
            if host.late and (host.role != "worker" or any(h.late for h in self.hosts[:index])):
                raise Refusal("only one host, a worker, can be late", "hosts", index, "late")
        self._count([host.role for host in self.hosts if not host.late], "hosts")
        if self.control_planes > 1 and not self.control_plane_endpoint:
            raise Refusal(
                "several control planes need controlPlaneEndpoint, your load balancer", "hosts"
            )

    def _check_nodes(self) -> None:
        if self.hosts:
            raise Refusal("your own hosts already run their image; remove one of the two", "nodes")
        self._count([node.role for node in self.nodes], "nodes")
        for key in ("image", "kubernetes"):
            if getattr(self, key) and all(node.has_own_image for node in self.nodes):
                raise Refusal(
                    f"every node names its own image or version, so {getattr(self, key)} would "
                    "run on none; leave one node without",
                    key,
                )

    def _count(self, roles: list[Role], listed_in: str) -> None:
        if "control-plane" not in roles:
            raise Refusal(f"one {listed_in[:-1]} needs `role: control-plane`", listed_in)
        for key, role in zip(("control_planes", "workers"), get_args(Role), strict=True):
            count = roles.count(role)
            if key in self.model_fields_set and getattr(self, key) != count:
                raise Refusal(f"{listed_in} lists {count}; remove this key, the count follows", key)
            # The model is frozen for its users, not while it is being made.
            object.__setattr__(self, key, count)

    def _check_counts(self) -> None:
        if self.control_planes < 1:
            raise Refusal("a cluster needs at least 1", "control_planes")
        if self.workers < 0:
            raise Refusal("this cannot be below 0", "workers")
        if self.provider == "kind" and self.control_planes > 1:
            if self.nodes:
                raise Refusal("more than 1 control plane needs `provider: kubeadm`", "nodes")
            raise Refusal("more than 1 needs `provider: kubeadm`", "control_planes")
        if self.node_count > MAX_NODES:
            larger = "workers" if self.workers > self.control_planes else "control_planes"
            raise Refusal(
                f"that makes {self.node_count} nodes; the limit is {MAX_NODES}",
                "hosts" if self.hosts else "nodes" if self.nodes else larger,
            )

    def _settle_subnets(self) -> None:
        keys = "pod_subnet", "service_subnet"
        pods, services = (getattr(self, k) if k in self.model_fields_set else "" for k in keys)
        settled = subnets.settle(self.ip_family, pods, services, self.node_count)
        for key, ranges in zip(keys, settled, strict=True):
            object.__setattr__(self, key, ranges)

    def _check_network(self) -> None:
        if self.ip_family != "ipv4" and self.cni == "canal":
            raise Refusal("canal's manifest is for IPv4; use flannel or calico", "ip_family")
        if self.kube_proxy_mode == "none" and not (self.own_cni or self.cni == "cilium"):
            raise Refusal(
                "nothing would serve Services; use `cni: cilium`, or your own `cniManifest`",
                "kube_proxy_mode",
            )

    def _check_addons(self) -> None:
        names = [addon.name for addon in self.addons]
        for index, name in enumerate(names):
            if name in names[:index]:
                raise Refusal(f"two are called {name}; give one a `name`", "addons", index)

    def _check_cni(self) -> None:
        if self.cni_chart and self.cni_manifest:
            raise Refusal("cniManifest is set too; remove one of the two", "cni_chart")
        if self.cni == "custom":
            if not self.own_cni:
                raise Refusal("custom needs cniManifest or cniChart, which installs it", "cni")
            if not self.cni_ready:
                raise Refusal(
                    "custom needs cniReady, such as [daemonset/kube-system/my-cni]", "cni"
                )
            return
        for key in ("cni_policy", "cni_chains", "cni_links"):
            if getattr(self, key):
                raise Refusal("this needs `cni: custom`; the others are known", key)
