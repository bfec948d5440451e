"""Which image each node runs, and whether those go together."""

from bootgate.artifacts import images
from bootgate.artifacts.images import NodeImage, Wanted
from bootgate.cluster.record import Record
from bootgate.config import skew
from bootgate.config.profile import NodeSpec
from bootgate.config.versions import pins
from bootgate.machines.groups import places
from bootgate.providers import Provider


def refuse_declared_skew(record: Record) -> None:
    """By what the profile says, before any image is fetched."""
    profile, assets = record.profile, record.options.assets
    from_elsewhere = profile.image or (assets and images.is_complete(assets))
    usual = profile.kubernetes or (None if from_elsewhere else str(pins()["default_kubernetes"]))
    skew.require_supported(
        [
            skew.Member(name, role, version)
            for (name, role), node in zip(places(profile), profile.node_specs, strict=True)
            if (version := node.kubernetes if node.has_own_image else usual)
        ]
    )


def choose(record: Record, provider: Provider) -> NodeImage:
    """Get every node's image, and give the one under test. Nothing is started."""
    profile, group = record.profile, provider.group
    wanted = [_wanted(node) for node in profile.node_specs]
    found = {own: group.image(own) for own in dict.fromkeys(wanted)}
    skew.require_supported(
        [
            skew.Member(name, role, str(found[own].kubernetes))
            for (name, role), own in zip(places(profile), wanted, strict=True)
        ]
    )
    provider.check([found[own] for own in wanted])
    record.node_images = {
        machine.name: found[own]
        for machine, own in zip(group.machines(), wanted, strict=True)
        if own
    }
    return found.get(None) or found[wanted[0]]


def _wanted(node: NodeSpec) -> Wanted | None:
    return Wanted(node.image, node.kubernetes) if node.has_own_image else None
