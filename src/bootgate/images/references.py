"""Image references, and the makers' images that versions.yaml pins."""

import re
from typing import NamedTuple

from bootgate.errors import UsageError
from bootgate.versions import pins

# Where everything that bootgate builds is named. No registry is ever asked for these.
LOCAL = "localhost/bootgate"
_SHAPE = re.compile(
    r"(?:(?P<host>localhost|[\w-]+(?:\.[\w-]+)+|(?:[\w.-]+|\[[\da-f:]+\])(?=:\d+/))(?P<port>:\d+)?/)?"
    r"(?P<path>[a-z0-9]+(?:[._/-]+[a-z0-9]+)*)"
    r"(?::(?P<tag>\w[\w.-]{0,127}))?(?:@(?P<digest>sha256:[0-9a-f]{64}))?",
    re.ASCII,
)


class Reference(NamedTuple):
    """In the full form that a node's runtime uses: `nginx` is docker.io/library/nginx."""

    repository: str
    tag: str | None
    digest: str | None

    @classmethod
    def parse(cls, text: str) -> "Reference":
        parts = _SHAPE.fullmatch(text)
        if not parts:
            raise UsageError(f"{text!r} is not an image reference such as example.com/node:v1")
        host = (parts["host"] or "docker.io") + (parts["port"] or "")
        official = "library/" if host == "docker.io" and "/" not in parts["path"] else ""
        return cls(f"{host}/{official}{parts['path']}", parts["tag"], parts["digest"])

    @property
    def name(self) -> str:
        return self.repository.rpartition("/")[2]

    @property
    def tagged(self) -> str:
        """Without the digest, which an image that came in an archive is not known by."""
        tag = self.tag or (self.digest or "latest").replace(":", "-")
        return f"{self.repository}:{tag}"


def upstream(name: str) -> str:
    """The makers' image of flannel, flannel-cni-plugin, kube-router or haproxy."""
    return str(pins()["images"][name])


def matches(name: str, ref: str) -> bool:
    """Whether `name` is all of `ref`, its repository or the end of its path (`calico/node`)."""
    full = Reference.parse(ref)
    forms = (ref, full.repository, full.tagged)
    return any(f"/{form}".endswith(f"/{name}") for form in forms)
