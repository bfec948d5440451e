"""The images that a node image's kubeadm takes from an `imageRepository`."""

from bootgate.artifacts.images.builder import ImageBuilder
from bootgate.artifacts.images.model import NodeImage
from bootgate.artifacts.images.references import last_part
from bootgate.core.errors import ClusterError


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
    tags = {
        "etcd": node.kubeadm.get("etcd", {}).get("local", {}).get("imageTag"),
        "coredns": node.kubeadm.get("dns", {}).get("imageTag"),
    }
    return [
        f"{ref.rpartition(':')[0]}:{tag}" if (tag := tags.get(last_part(ref))) else ref
        for ref in answer.stdout.split()
    ]
