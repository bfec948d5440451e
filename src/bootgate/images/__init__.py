"""Node and pod images: pulled, named by the user, taken from a folder, or built from packages."""

from bootgate.images.model import NodeImage, PodImage, Probe, Request
from bootgate.images.offline import is_complete, restore_tools
from bootgate.images.references import upstream
from bootgate.images.supply import Supply, build_node_image, remove_leftovers

__all__ = [
    "NodeImage",
    "PodImage",
    "Probe",
    "Request",
    "Supply",
    "build_node_image",
    "is_complete",
    "remove_leftovers",
    "restore_tools",
    "upstream",
]
