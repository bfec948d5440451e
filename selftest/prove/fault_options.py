"""The options that make a fault's cluster."""

import dataclasses
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import yaml

from bootgate.artifacts.images.builder import scratch_folder
from bootgate.config.profile.options import ClusterOptions
from bootgate.config.versions import pins
from bootgate.core import events, paths
from bootgate.core.errors import HostError
from bootgate.runner import child
from selftest.prove.model import Boot, KnownFault


def plain_options(fault: KnownFault, assets: Path | None) -> ClusterOptions:
    """For its cluster without the fault. Only Calico's parts are ever taken from `assets`."""
    own = None if fault.profile.endswith("-flannel") else assets
    return ClusterOptions(fault.profile, fault.kubernetes, assets=own)


def boot_options(plain: ClusterOptions, boot: Boot, folder: Path) -> ClusterOptions:
    """Reports and bundles quote these files, so their names are the same for every fault."""

    def written(name: str, text: str) -> Path:
        (folder / name).write_text(text)
        return folder / name

    profile = yaml.safe_load((paths.CLUSTERS / f"{plain.profile}.yaml").read_text())
    profile.update(boot.profile)
    if boot.kubeadm_patches:
        patches = [yaml.safe_dump(patch) for patch in boot.kubeadm_patches]
        config = yaml.safe_dump({"kind": "Cluster", "kubeadmConfigPatches": patches})
        profile["kindConfig"] = str(written("kind.yaml", config))
    if boot.cni_manifest:
        profile["cniManifest"] = str(written("cni.yaml", yaml.safe_dump_all(boot.cni_manifest())))
    return ClusterOptions(
        str(written(f"{plain.profile}.yaml", yaml.safe_dump(profile))),
        plain.kubernetes,
        node_setup=written("setup.sh", f"set -eu\n{boot.script}\n") if boot.script else None,
        assets=plain.assets,
    )


@contextmanager
def on_its_disk(options: ClusterOptions, boot: Boot, folder: Path) -> Iterator[ClusterOptions]:
    """Or on its own image. A disk is too large to be kept with the results in `folder`."""
    with scratch_folder() as scratch:
        if boot.disk:
            (script := folder / "disk.sh").write_text(f"set -eu\n{boot.disk}\n")
            disk = str(scratch / "node.qcow2")
            options = _built(options, disk, folder, "--format=qcow2", f"--setup={script}")
        elif boot.containerd:
            tag = f"localhost/bootgate/prove:{boot.containerd}"
            options = _built(options, tag, folder, f"--containerd={boot.containerd}")
        yield options


def _built(options: ClusterOptions, tag: str, folder: Path, *flags: str) -> ClusterOptions:
    version, log = options.kubernetes or str(pins()["default_kubernetes"]), folder / "image.log"
    with events.span("step", "bootgate image build"):
        if child.logged(["image", "build", *flags, f"--kubernetes={version}", f"--tag={tag}"], log):
            raise HostError(f"the image was not built: {log.read_text(errors='replace')[-600:]}")
    return dataclasses.replace(options, image=tag)
