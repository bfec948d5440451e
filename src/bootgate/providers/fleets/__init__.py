"""Where the kubeadm provider's machines come from. A new kind of machine is one new fleet."""

from bootgate.profile import Profile
from bootgate.profile.model import Role
from bootgate.providers.base import Fleet

__all__ = ["API_PORT", "Fleet", "places"]

API_PORT = 6443


def places(profile: Profile) -> list[tuple[str, Role]]:
    """How each node's name ends, and its role: control-plane, control-plane2, worker."""
    counts: dict[Role, int] = {"control-plane": profile.control_planes, "worker": profile.workers}
    return [
        (f"{role}{number if number > 1 else ''}", role)
        for role, count in counts.items()
        for number in range(1, count + 1)
    ]
