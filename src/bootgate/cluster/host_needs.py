"""All that this host lacks for container nodes, in one message and before any download."""

from typing import Literal

from bootgate.artifacts.images import ImageResolver
from bootgate.cluster import bootstrap
from bootgate.config.profile import Profile
from bootgate.core.errors import HostError
from bootgate.machines import doctor
from bootgate.machines.engine import Engine, private


def require(
    profile: Profile,
    choice: Literal["auto", "host", "private"],
    engine: Engine | None,
    resolver: ImageResolver,
) -> None:
    """`engine` is the user's, if it is the one that will be used."""
    lacks = []
    try:
        bootstrap.require_kernel(profile, engine)
    except HostError as error:
        lacks.append(str(error))
    checks = doctor.for_nodes(engine, profile.node_count)
    # Only a user who lacks them pays for asking the registry.
    if engine and not (packages := doctor.system_packages()).ok and resolver.needs_debian():
        checks.append(packages)
    lacks += [str(check) for check in checks if not check.ok]
    # With nothing else wrong, that error comes later, so that bad input is refused first.
    if lacks and not engine and (choice == "host" or private.obstacle()):
        lacks.insert(0, str(doctor.no_engine()))
    if lacks:
        raise HostError("this host cannot run the nodes:\n  " + "\n  ".join(lacks))
