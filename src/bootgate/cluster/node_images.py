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
    _refuse_skew(record, {})


def choose(record: Record, provider: Provider) -> NodeImage:
    """Get every node's image, and give the one under test. Nothing is started."""
    profile, group = record.profile, provider.group
    wanted = [_wanted(node) for node in profile.node_specs]
    declared = dict(zip(wanted, _declared(record), strict=True))
    found: dict[Wanted | None, NodeImage] = {}
    # First those whose version is not known, so that no other is built in vain.
    for own in sorted(declared, key=lambda own: bool(declared[own])):
        found[own] = group.image(own)
        _refuse_skew(record, found)
    provider.check([found[own] for own in wanted])
    record.node_images = {
        machine.name: found[own]
        for machine, own in zip(group.machines(), wanted, strict=True)
        if own
    }
    return found.get(None) or found[wanted[0]]


def _declared(record: Record) -> list[str | None]:
    profile, assets = record.profile, record.options.assets
    from_elsewhere = profile.image or (assets and images.is_complete(assets))
    usual = profile.kubernetes or (None if from_elsewhere else str(pins()["default_kubernetes"]))
    return [node.kubernetes if node.has_own_image else usual for node in profile.node_specs]


def _refuse_skew(record: Record, found: dict[Wanted | None, NodeImage]) -> None:
    profile, members = record.profile, []
    for place, node, said in zip(
        places(profile), profile.node_specs, _declared(record), strict=True
    ):
        image = found.get(_wanted(node))
        if version := str(image.kubernetes) if image else said:
            members.append(skew.Member(*place, version))
    skew.require_supported(members)


def _wanted(node: NodeSpec) -> Wanted | None:
    return Wanted(node.image, node.kubernetes) if node.has_own_image else None
