"""The images that a node image's kubeadm takes from an `imageRepository`."""

from bootgate.errors import ClusterError
from bootgate.images.model import NodeImage
from bootgate.images.references import last_part
from bootgate.images.workshop import Workshop


def listed(workshop: Workshop, node: NodeImage, repository: str) -> list[str]:
    answer = workshop.run(
        *("run", "--rm", "--network=none", "--pull=never", "--entrypoint=kubeadm", node.boot_ref),
        *("config", "images", "list", f"--image-repository={repository}"),
        f"--kubernetes-version=v{node.kubernetes}",
        check=False,
    )
    if not answer.ok:
        workshop.engine.require_alive()
        raise ClusterError(f"kubeadm in {node.ref} cannot list its images: {answer.stderr.strip()}")
    tags = {
        "etcd": node.kubeadm.get("etcd", {}).get("local", {}).get("imageTag"),
        "coredns": node.kubeadm.get("dns", {}).get("imageTag"),
    }
    return [
        f"{ref.rpartition(':')[0]}:{tag}" if (tag := tags.get(last_part(ref))) else ref
        for ref in answer.stdout.split()
    ]
