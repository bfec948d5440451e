"""Names of images: the upstream ones in versions.yaml, bootgate's own, and the user's patterns."""

from bootgate.artifacts.reference import Reference
from bootgate.config.versions import pins

# Where everything that bootgate builds is named. No registry is ever asked for these.
LOCAL = "localhost/bootgate"


def upstream(name: str) -> str:
    """The upstream image of flannel, flannel-cni-plugin, kube-router or haproxy."""
    return str(pins()["images"][name])


def last_part(ref: str) -> str:
    """`node` for quay.io/calico/node:v3."""
    return Reference.parse(ref).repository.rpartition("/")[2]


def matches(name: str, ref: str) -> bool:
    """Whether `name` is all of `ref`, its repository or the end of its path (`calico/node`)."""
    full = Reference.parse(ref)
    forms = (ref, full.name, f"{full.registry}/{full.repository}")
    return any(f"/{form}".endswith(f"/{name}") for form in forms)
