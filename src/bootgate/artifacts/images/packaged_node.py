"""The node image built from packages: Debian, then tools, then Kubernetes, then its settings."""

import json
import re
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from bootgate.artifacts import conda, gomod
from bootgate.artifacts.images import (
    derived,
    kubeadm_images,
    layers,
    packaged_pods,
    releases,
    userland,
)
from bootgate.artifacts.images.builder import Image, ImageBuilder, short_hash
from bootgate.artifacts.images.layers import Entry, Link
from bootgate.artifacts.images.packaged_pods import RECIPE
from bootgate.artifacts.images.references import LOCAL
from bootgate.config.versions import Version, pins
from bootgate.core import events
from bootgate.core.errors import HostError, UsageError
from bootgate.core.overlap import together

_PLUGINS = ("bandwidth", "bridge", "host-local", "loopback", "portmap", "ptp", "tuning")
_KINDS_PLUGINS = ("host-local", "loopback", "portmap", "ptp")
_FOR_A_KERNEL = ("etc/sysctl.d/", "etc/modules-load.d/")
_CONTAINERD_2 = re.compile(r"v?2\.\d+\.\d+(-(alpha|beta|rc)\.\d+)?")
_INIT = ("/sbin/init",)
_ENVIRONMENT = (
    "ENV container=docker",
    "ENV PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin",
)


def cni_plugins(arch: str) -> Path:
    return (
        conda.package("cni-plugins", "linux-64" if arch == "amd64" else "linux-aarch64") / "lib/cni"
    )


@dataclass(frozen=True)
class Recipe:
    # A release of containerd 2, such as "2.2.0", in place of Debian's 1.7.
    containerd: str | None = None
    # With no more than kindest/node has.
    bare: bool = False
    # Further Debian packages.
    packages: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if self.containerd is not None and not _CONTAINERD_2.fullmatch(self.containerd):
            raise UsageError(
                f"--containerd: {self.containerd!r} is not a release of containerd 2, such as "
                "2.2.0. Without the option, the image has Debian's containerd 1.7"
            )

    @property
    def plugins(self) -> tuple[str, ...]:
        return _KINDS_PLUGINS if self.bare else _PLUGINS

    def runtime_files(self, arch: str) -> dict[str, Entry]:
        if not self.containerd:
            return {}
        built = gomod.programs("containerd", arch, f"v{self.containerd.removeprefix('v')}")
        return {f"usr/bin/{path.name}": path for path in sorted(built.iterdir())}


def build(builder: ImageBuilder, version: Version, recipe: Recipe) -> Image:
    arch = builder.engine.arch
    packaged_pods.require_buildable(arch, recipe.packages)
    if arch != "amd64":
        raise HostError(f"Kubernetes packages are pinned for amd64 alone; {arch} needs a registry")
    # Downloads wait on the network and compilers on the processor, so they overlap well.
    together(
        packaged_pods.identity,
        partial(cni_plugins, arch),
        partial(recipe.runtime_files, arch),
        *(partial(gomod.programs, name, arch) for name in ("coredns", "crictl")),
        *(partial(releases.binaries, version, name) for name in releases.PACKAGES),
    )
    base_key = [
        userland.identity(recipe.packages),
        gomod.identity("crictl"),
        pins()["conda"]["cni-plugins"],
    ]
    base_key += [layers.fingerprint(recipe.runtime_files(arch))] if recipe.containerd else []
    base_ref = f"{LOCAL}/node-base:{short_hash([base_key, recipe.plugins, _base_script(recipe)])}"
    programs_key = [base_ref, releases.package_pin(version), packaged_pods.identity()]
    programs_ref = f"{LOCAL}/node-programs:{short_hash([programs_key, _script('preload.sh')])}"
    files = _settings(version, recipe)
    ref = (
        f"{LOCAL}/node:v{version}-{short_hash([programs_ref, layers.fingerprint(files), _PLUGINS])}"
    )

    def make() -> None:
        with events.span("step", f"build the node image for Kubernetes {version}"):
            programs = builder.ensure(
                programs_ref,
                lambda: _add_kubernetes(builder, programs_ref, base_ref, version, recipe),
            )
            settings = kubeadm_images.packaged_settings(version)
            labels = [
                f"--label={derived.KUBEADM_LABEL}={json.dumps(settings)}",
                f"--label={derived.VERSION_LABEL}={version}",
                f"--label={derived.PLUGINS_LABEL}={' '.join(recipe.plugins)}",
            ]
            with builder.draft(ref, programs, ["true"], labels) as draft:
                draft.put(files)
                draft.commit([derived.GUARD, *_INIT], changes=[derived.STOP_SIGNAL])

    return builder.ensure(ref, make)


def _make_base(builder: ImageBuilder, ref: str, recipe: Recipe) -> None:
    arch, more = builder.engine.arch, recipe.packages
    root_ref = f"{LOCAL}/debian:{short_hash(userland.identity(more))}"
    changes = [f"--change={change}" for change in _ENVIRONMENT]
    root = builder.ensure(
        root_ref,
        lambda: builder.run("import", *changes, "-", root_ref, stdin=userland.root_tarball(more)),
    )
    files = recipe.runtime_files(arch)
    files |= {f"opt/cni/bin/{name}": cni_plugins(arch) / name for name in recipe.plugins}
    files["usr/local/bin/crictl"] = gomod.programs("crictl", arch) / "crictl"
    with builder.draft(ref, root, ["sh", "-c", _base_script(recipe)]) as draft:
        draft.put(files)
        draft.start()
        draft.commit(_INIT)


def _add_kubernetes(
    builder: ImageBuilder, ref: str, base_ref: str, version: Version, recipe: Recipe
) -> None:
    pods = packaged_pods.control_plane(version, shell=not recipe.bare)
    base = builder.ensure(base_ref, lambda: _make_base(builder, base_ref, recipe))
    files = {f"bootgate-inbox/{number}.tar": pod.archive for number, pod in enumerate(pods)}
    for program, package in (("kubeadm", "node"), ("kubelet", "node"), ("kubectl", "client")):
        files[f"usr/bin/{program}"] = releases.binaries(version, package) / program
    command = ["sh", "-c", _script("preload.sh"), "preload", LOCAL, f"v{version}"]
    # containerd mounts layers to unpack them.
    options = ["--privileged", "--mount=type=volume,target=/bootgate-store"]
    with builder.draft(ref, base, command, options) as draft:
        draft.put(files)
        draft.start()
        draft.commit(_INIT)


def _settings(version: Version, recipe: Recipe) -> dict[str, Entry]:
    tree = RECIPE / "node"
    files: dict[str, Entry] = {
        str(path.relative_to(tree)): path for path in tree.rglob("*") if path.is_file()
    }
    if recipe.bare:
        files = {path: file for path, file in files.items() if not path.startswith(_FOR_A_KERNEL)}
    for unit in ("containerd.service", "kubelet.service"):
        files[f"etc/systemd/system/multi-user.target.wants/{unit}"] = Link(f"../{unit}")
    return {**files, **derived.GUARD_FILES, "kind/version": f"v{version}".encode()}


def _base_script(recipe: Recipe) -> str:
    return _script("base.sh") + (_script("bare.sh") if recipe.bare else "")


def _script(name: str) -> str:
    return (RECIPE / name).read_text()
