"""clusters/versions.yaml with newer releases in it. It is edited as text, to keep its comments."""

import re
from collections.abc import Iterable

import yaml

from bootgate.artifacts import gomod, registry
from bootgate.artifacts.reference import Reference
from bootgate.artifacts.registry import RegistryConfig
from bootgate.config.versions import Version

_NODE_IMAGES = "docker.io/kindest/node"


def releases(repository: str, access: RegistryConfig) -> list[Version]:
    tags = registry.tags(repository, access)
    return [Version.parse(tag) for tag in tags if re.fullmatch(r"v\d+\.\d+\.\d+", tag)]


def with_node_images(text: str, access: RegistryConfig) -> str:
    """Adds the newest patch of each minor release. Users may name the old ones, so they stay."""
    pinned = yaml.safe_load(text)["kubernetes"]["kindest"]
    known = sorted(map(Version.parse, pinned))
    newest = {each[:2]: each for each in sorted([*known, *releases(_NODE_IMAGES, access)])}
    for version in sorted(v for v in newest.values() if v > known[0] and v not in known):
        before = max(each for each in known if each < version)
        digest = registry.digest_of(f"{_NODE_IMAGES}:v{version}", access)
        line = rf"(?m)^( +){re.escape(str(before))}: sha256:\w+\n"
        text = re.sub(line, rf"\g<0>\g<1>{version}: {digest}\n", text, count=1)
        known.append(version)
    return text


def with_pod_images(text: str, access: RegistryConfig) -> str:
    """Each that is pinned by digest moves to the highest tag of the same shape."""
    for ref in yaml.safe_load(text)["images"].values():
        image = Reference.parse(ref)
        if image.digest and image.tag:
            tag = _highest(image.tag, registry.tags(ref, access))
            if tag != image.tag:
                newer = f"{image.registry}/{image.repository}:{tag}"
                text = text.replace(ref, f"{newer}@{registry.digest_of(newer, access)}")
    return text


def with_kind(text: str) -> str:
    """kind publishes a node image for the newest Kubernetes that it knows."""
    pins = yaml.safe_load(text)
    pin, (version, checksum) = pins["go"]["modules"]["kind"], gomod.published("kind", "latest")
    if Version.parse(version) <= Version.parse(pin["version"]):
        return text
    text = re.sub(
        rf"version: {re.escape(pin['version'])}(\s+sum: ){re.escape(pin['sum'])}",
        rf"version: {version}\g<1>{checksum}",
        text,
    )
    major, minor, _ = max(map(Version.parse, pins["kubernetes"]["kindest"]))
    return re.sub(r"(newest_for_kind: ).*", rf'\g<1>"{major}.{minor}"', text)


def _highest(tag: str, tags: Iterable[str]) -> str:
    shape = re.compile(re.sub(r"\d+", r"\\d+", re.escape(tag)))
    alike = filter(shape.fullmatch, [tag, *tags])
    return max(alike, key=lambda each: [int(number) for number in re.findall(r"\d+", each)])
