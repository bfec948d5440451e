"""Where a provider's machines come from. A new kind of machine is one new group."""

from bootgate.config.profile import Profile
from bootgate.config.profile.model import Role
from bootgate.kube.well_known import API_PORT
from bootgate.machines.groups.base import MachineGroup

__all__ = ["API_PORT", "MachineGroup", "places"]


def places(profile: Profile) -> list[tuple[str, Role]]:
    """How each node's name ends, and its role: control-plane, control-plane2, worker."""
    counts: dict[Role, int] = {"control-plane": profile.control_planes, "worker": profile.workers}
    return [
        (f"{role}{number if number > 1 else ''}", role)
        for role, count in counts.items()
        for number in range(1, count + 1)
    ]
