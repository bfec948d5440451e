"""Node and pod images: pulled, named by the user, taken from a folder, or built from packages."""

from bootgate.artifacts.images.model import NodeImage, PodImage, Probe, Request, Wanted
from bootgate.artifacts.images.offline import is_complete, restore_tools
from bootgate.artifacts.images.references import upstream
from bootgate.artifacts.images.resolver import ImageResolver, build_node_image, remove_leftovers

__all__ = [
    "ImageResolver",
    "NodeImage",
    "PodImage",
    "Probe",
    "Request",
    "Wanted",
    "build_node_image",
    "is_complete",
    "remove_leftovers",
    "restore_tools",
    "upstream",
]
