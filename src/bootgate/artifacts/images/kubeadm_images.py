"""The images that a node image's kubeadm takes from an `imageRepository`."""

from collections.abc import Iterable

from bootgate.artifacts import gomod
from bootgate.artifacts.images import packaged_pods
from bootgate.artifacts.images.builder import ImageBuilder
from bootgate.artifacts.images.model import NodeImage
from bootgate.artifacts.images.references import LOCAL, last_part
from bootgate.config.versions import Version
from bootgate.core.errors import ClusterError

KUBEADMS_OWN = "registry.k8s.io"


def repository_of(node: NodeImage) -> str:
    return str(node.kubeadm.get("imageRepository", KUBEADMS_OWN))


def listed(builder: ImageBuilder, node: NodeImage, repository: str) -> list[str]:
    answer = builder.run(
        *("run", "--rm", "--network=none", "--pull=never", "--entrypoint=kubeadm", node.boot_ref),
        *("config", "images", "list", f"--image-repository={repository}"),
        f"--kubernetes-version=v{node.kubernetes}",
        check=False,
    )
    if not answer.ok:
        builder.engine.require_alive()
        raise ClusterError(f"kubeadm in {node.ref} cannot list its images: {answer.stderr.strip()}")
    return named(answer.stdout.split(), node, repository)


def named(refs: Iterable[str], node: NodeImage, repository: str) -> list[str]:
    """kubeadm's list, under `repository` and with the tags that the node image asks for."""
    tags = {
        "etcd": node.kubeadm.get("etcd", {}).get("local", {}).get("imageTag"),
        "coredns": node.kubeadm.get("dns", {}).get("imageTag"),
    }

    def name(ref: str) -> str:
        part = last_part(ref)
        place = (
            ref.rpartition(":")[0] if ref.startswith(f"{repository}/") else f"{repository}/{part}"
        )
        return f"{place}:{tags.get(part) or ref.rpartition(':')[2]}"

    return [name(ref) for ref in refs]


def packaged_settings(version: Version) -> dict[str, object]:
    """For the ClusterConfiguration, so that it names the images built from packages."""
    return {
        "imageRepository": LOCAL,
        "etcd": {"local": {"imageTag": packaged_pods.etcd_tag(version)}},
        "dns": {"imageTag": gomod.version("coredns")},
    }
