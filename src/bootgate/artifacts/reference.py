"""An image reference, in its parts."""

import re
from dataclasses import dataclass

from bootgate.core.errors import UsageError

DEFAULT_REGISTRY = "docker.io"
_PART = r"[a-z0-9]+(?:(?:[._]|__|-+)[a-z0-9]+)*"
_HOST = r"(?:[A-Za-z0-9][A-Za-z0-9.-]*|\[[0-9A-Fa-f:]+\])(?::\d+)?"
_IMAGE = re.compile(
    rf"({_PART}(?:/{_PART})*)(?::(\w[\w.-]{{0,127}}))?(?:@(sha256:[0-9a-f]{{64}}))?", re.ASCII
)


@dataclass(frozen=True)
class Reference:
    registry: str
    repository: str
    tag: str | None
    digest: str | None

    @classmethod
    def parse(cls, text: str) -> "Reference":
        registry, slash, rest = text.partition("/")
        if not slash or not (re.search(r"[.:]", registry) or registry == "localhost"):
            registry, rest = DEFAULT_REGISTRY, text
        match = _IMAGE.fullmatch(rest)
        if not match or not re.fullmatch(_HOST, registry):
            raise UsageError(f"{text!r} is not an image reference: NAME[:TAG][@sha256:DIGEST]")
        repository, tag, digest = match.groups()
        if registry == f"index.{DEFAULT_REGISTRY}":
            registry = DEFAULT_REGISTRY
        if registry == DEFAULT_REGISTRY and "/" not in repository:
            repository = f"library/{repository}"
        return cls(registry, repository, tag, digest)

    @property
    def name(self) -> str:
        """The full name:tag. An archive cannot carry a digest as a name, so it becomes a tag."""
        tag = self.tag or (self.digest.replace(":", "-") if self.digest else "latest")
        return f"{self.registry}/{self.repository}:{tag}"

    @property
    def on_a_node(self) -> str:
        """The name under which containerd looks for it."""
        return f"{self.registry}/{self.repository}@{self.digest}" if self.digest else self.name
