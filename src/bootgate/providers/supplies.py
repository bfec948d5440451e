"""What a node is given between its boot and kubeadm, since it may have no registry to ask."""

from contextlib import suppress

from bootgate.artifacts.reference import Reference
from bootgate.core import events
from bootgate.core.converge import Condition, NotConverged, Seen, converge
from bootgate.core.errors import UsageError
from bootgate.machines.groups.base import Site
from bootgate.node.runtime import CTR
from bootgate.node.shell import CommandFailed
from bootgate.workloads.node import Node

# Where the guard of a container node says what it has done.
_GUARDS_LIST = "/run/bootgate/added"
# A unit may wait for the cluster, so the end of the boot is not waited for long.
_BOOT_SECONDS, _SLOW_BOOT_SECONDS, _RUNTIME_SECONDS = 30, 120, 20


def prepare(site: Site, node: Node) -> None:
    """A runtime that does not work is left for kubeadm and the diagnosis to name."""
    patience = _RUNTIME_SECONDS
    try:
        converge(_has_booted(node), timeout=_BOOT_SECONDS)
    except NotConverged:
        patience = _SLOW_BOOT_SECONDS
    with suppress(NotConverged, CommandFailed):
        converge(node.runtime.answers(), timeout=patience)
        name_pause(site, node, node.runtime.config().sandbox_image)
    for line in (node.shell.read(_GUARDS_LIST) or b"").decode().splitlines():
        events.record("added", line)


def name_pause(site: Site, node: Node, wanted: str) -> None:
    """Images often hold one release of pause, and pull another on first use."""
    # The user's own hosts outlast the run, and pull for themselves.
    if site.profile.hosts or not wanted:
        return
    with suppress(CommandFailed):
        node.runtime.crictl("inspecti", wanted)
        return
    try:
        parsed = Reference.parse(wanted)
    except UsageError:
        return
    name = (
        f"{parsed.registry}/{parsed.repository}@{parsed.digest}" if parsed.digest else parsed.name
    )
    held = [each for each in node.runtime.image_names() if "/pause:" in each]
    if not held:
        pause = site.resolver.pause(wanted)
        node.runtime.load_image(pause.archive)
        held = [pause.ref]
    if held[0] != name:
        node.runtime.tag_image(held[0], name)
    # Without the labels of the old name, containerd decides whether to pin it, as after a pull.
    labels = "io.cri-containerd.image=", "io.cri-containerd.pinned="
    node.shell.run(f'{CTR} images label "$@"', name, *labels)
    events.record("added", f"{held[0]} as {name}, which the node would pull")


def _has_booted(node: Node) -> Condition:
    def look() -> Seen:
        state = node.shell.run("systemctl is-system-running", check=False).stdout.strip()
        return Seen(state not in ("initializing", "starting"), state)

    return Condition(f"{node} has booted", look)
