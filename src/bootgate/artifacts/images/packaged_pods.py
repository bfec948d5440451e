"""Pod images built from packages, with their upstream paths inside."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from bootgate.artifacts import debian, gomod, store, tools
from bootgate.artifacts.images import archives, layers, releases, userland
from bootgate.artifacts.images.layers import Entry, Files, Folder, Link
from bootgate.artifacts.images.model import PodImage, Probe, Source
from bootgate.artifacts.images.references import LOCAL, last_part
from bootgate.artifacts.reference import Reference
from bootgate.config.versions import Version
from bootgate.core import process
from bootgate.core.errors import HostError
from bootgate.core.overlap import together

RECIPE = Path(__file__).parent / "recipe"
PROBE_SOURCE = Path(__file__).parents[2] / "workloads/probe"
# name: {path in the image: program}; the first is the entrypoint.
_GO_IMAGES = {
    "flannel": {"opt/bin/flanneld": "flanneld", "opt/bin/install-conf": "install-conf"},
    "flannel-cni-plugin": {"flannel": "flannel"},
    "kube-router": {"usr/local/bin/kube-router": "kube-router"},
    "coredns": {"coredns": "coredns"},
}
_UPSTREAM_OWNERS = (
    "flannel-io",
    "flannel",
    "flannelcni",
    "coreos",
    "rancher",
    "cloudnativelabs",
    "kindest",
)
_C_LIBRARY = r"usr/lib/[^/]+/lib(c|dl|pthread|resolv|rt|gcc_s)\.so\.\d"
_NETWORK_TOOLS = (
    r"usr/bin/(busybox|ip)",
    r"usr/sbin/(xtables-(nft|legacy)-multi|ip6?tables-(nft|legacy).*|ipset|conntrack|nft)",
    r"usr/lib/[^/]+/xtables/.*",
    r"usr/lib/[^/]+/lib(dl|pthread|resolv|rt|gcc_s)\.so\.\d",
    r"etc/(protocols|services)|usr/share/iproute2/.*",
)
_APPLETS = (
    "awk basename cat chmod cp cut date dirname echo env false find grep head id kill ln ls mkdir"
    " mv nc nslookup ping ps rm sed sh sleep sort stat tail tar test touch tr true uname wc wget"
    " which"
)
_HAPROXY_CONFIG = "usr/local/etc/haproxy/haproxy.cfg"


def name_of(ref: str) -> str | None:
    """The package build that can take the place of `ref`, if there is one."""
    # Anyone else's image of the same name may be a fork, for which nothing must stand in.
    if Reference.parse(ref).repository.partition("/")[0] not in _UPSTREAM_OWNERS:
        return None
    # flannel has also been published as rancher/mirrored-flannelcni-flannel.
    name = last_part(ref).removeprefix("mirrored-flannelcni-")
    return name if name in ("flannel", "flannel-cni-plugin", "kube-router", "haproxy") else None


def image(name: str, arch: str, *, shell: bool = True) -> PodImage:
    require_buildable(arch)
    if name == "haproxy":
        return _haproxy()
    together(_tools, lambda: gomod.programs(name, arch))
    built = gomod.programs(name, arch)
    files = {path: built / program for path, program in _GO_IMAGES[name].items()}
    refs = [f"{LOCAL}/{name}:{gomod.version(name)}"]
    if name == "coredns":
        # The first 1.21 releases of kubeadm look for it one level down.
        refs.append(f"{LOCAL}/coredns/coredns:{gomod.version(name)}")
    return _build(refs, gomod.identity(name), lambda: files, [f"/{next(iter(files))}"], shell)


def control_plane(version: Version, *, shell: bool = True) -> list[PodImage]:
    """All that kubeadm starts. kube-proxy always has a shell, with its network tools."""

    def kubernetes(program: str, package: str, tag: str = f"v{version}") -> PodImage:
        return _build(
            [f"{LOCAL}/{program}:{tag}"],
            releases.package_pin(version),
            lambda: {f"usr/local/bin/{program}": releases.binaries(version, package) / program},
            [f"/usr/local/bin/{program}"],
            shell or program == "kube-proxy",
        )

    servers = ("kube-apiserver", "kube-controller-manager", "kube-scheduler")
    return [
        *(kubernetes(program, "server") for program in servers),
        kubernetes("kube-proxy", "node"),
        kubernetes("etcd", "server", etcd_tag(version))
        if releases.is_compiled(version)
        else _debian(
            f"{LOCAL}/etcd:{etcd_tag(version)}", "usr/bin/etcd(ctl)?", ["/usr/bin/etcd"], shell
        ),
        pause(shell=shell),
        image("coredns", tools.host_arch(), shell=shell),
    ]


def pause(*, shell: bool = True) -> PodImage:
    entrypoint = ["/usr/bin/catatonit", "-P"]
    return _debian(f"{LOCAL}/pause:catatonit", "usr/bin/catatonit", entrypoint, shell)


def identity() -> list[str]:
    """Changes whenever `control_plane` would, for the same Kubernetes packages."""
    return [_tools().parent.name, gomod.identity("coredns")]


def etcd_tag(version: Version) -> str:
    if releases.is_compiled(version):
        said = process.run([releases.binaries(version, "server") / "etcd", "--version"], timeout=60)
        return f"{said.stdout.splitlines()[0].split()[-1]}-0"
    return f"{userland.version('etcd-server')}-0"


def probe(arch: str) -> Probe:
    return probe_from(gomod.local_program(PROBE_SOURCE, "probe", arch), arch, "packages")


def probe_from(binary: Path, arch: str, source: Source) -> Probe:
    ref = f"{LOCAL}/probe:{store.file_digest(binary)[:16]}"
    alone = _build([ref], None, lambda: {"probe": binary}, ["/probe"], static_for=arch)
    return Probe(binary, replace(alone, source=source))


def require_buildable(arch: str, packages: tuple[str, ...] = ()) -> None:
    """Asked first, since a refusal from one part waits for the compilers of the others."""
    if arch != tools.host_arch():
        raise HostError(
            f"images for {arch} cannot be built from packages on this {tools.host_arch()} host; "
            "use a registry, or --assets from a host that has one"
        )
    if not userland.is_cached(packages):
        debian.require_builders()


def _debian(ref: str, pattern: str, entrypoint: list[str], shell: bool) -> PodImage:
    return _build([ref], pattern, lambda: userland.extract([pattern]), entrypoint, shell)


def _haproxy() -> PodImage:
    def files() -> Files:
        # It must have something to listen on until the real configuration arrives.
        waiting = b"frontend waiting\n  bind :6443\n  timeout client 5s\n"
        return {**userland.extract(["usr/sbin/haproxy"]), _HAPROXY_CONFIG: waiting}

    command = ["/usr/sbin/haproxy", "-W", "-db", "-f", f"/{_HAPROXY_CONFIG}"]
    return _build([f"{LOCAL}/haproxy:{userland.version('haproxy')}"], None, files, command)


def _build(
    refs: Sequence[str],
    key: object,
    files: Callable[[], Files],
    entrypoint: Sequence[str],
    shell: bool = True,
    static_for: str | None = None,
) -> PodImage:
    """`static_for` is the architecture of a program that needs no layer under it."""
    arch = static_for or tools.host_arch()
    below = [] if static_for else [_tools() if shell else _c_library()]

    def build(folder: Path) -> None:
        top = layers.write(folder / "layer.tar", files())
        digest = archives.assemble(folder / "image.tar", refs, [*below, top], arch, entrypoint)
        (folder / "id").write_text(digest)
        top.unlink()

    whole_key = [refs, key, entrypoint, arch, [layer.parent.name for layer in below]]
    folder = store.cached("pod-images", whole_key, build)
    return PodImage(refs[0], (folder / "id").read_text(), folder / "image.tar", "packages")


def _c_library() -> Path:
    """The layer under an image that has no shell."""

    def build(folder: Path) -> None:
        own = {**userland.MERGED_USR, "tmp": Folder(0o1777)}
        layers.write(folder / "layer.tar", {**userland.extract([_C_LIBRARY]), **own})

    return store.cached("pod-images", [userland.identity(), _C_LIBRARY], build) / "layer.tar"


def _tools() -> Path:
    """The layer under every image: a shell, the C library and the network tools."""
    own: dict[str, Entry] = {
        **userland.MERGED_USR,
        **{f"usr/bin/{applet}": Link("busybox") for applet in _APPLETS.split()},
        **{
            f"usr/sbin/{family}{suffix}": Link("choose-iptables")
            for family in ("iptables", "ip6tables")
            for suffix in ("", "-save", "-restore")
        },
        "usr/sbin/choose-iptables": RECIPE / "iptables.sh",
        "etc/passwd": b"root:x:0:0::/:/bin/sh\nnobody:x:65534:65534::/:/bin/false\n",
        "etc/group": b"root:x:0:\nnogroup:x:65534:\n",
        "etc/nsswitch.conf": b"hosts: files dns\n",
        "tmp": Folder(0o1777),
        "run": Folder(),
        "var/run": Link("../run"),
    }

    def build(folder: Path) -> None:
        layers.write(folder / "layer.tar", {**userland.extract(_NETWORK_TOOLS), **own})

    key = [userland.identity(), _NETWORK_TOOLS, layers.fingerprint(own)]
    return store.cached("pod-images", key, build) / "layer.tar"
