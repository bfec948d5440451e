"""What the user asked for, validated once into a typed value."""

from pathlib import Path

from bootgate.config import userfile
from bootgate.config.profile import kind_nodes, values
from bootgate.config.profile.model import NodeSpec, Profile, SshHost
from bootgate.core import paths
from bootgate.core.errors import UsageError

__all__ = ["NodeSpec", "Profile", "SshHost", "load", "names"]


def names() -> list[str]:
    """The profiles that come with bootgate."""
    return sorted(file.stem for file in paths.CLUSTERS.glob("*.yaml") if file.stem != "versions")


def origin_of(given: str, file: Path) -> str:
    """A built-in name, or else the path of `file`, where a file of that name would be.

    A built-in name wins over a file of the same name; write ./NAME for the file.
    """
    for name in names():
        if userfile.fold(name) == userfile.fold(given):
            return name
    if "/" in given or file.suffix or file.is_file():
        return str(file.absolute())
    raise ValueError(f"no profile is named {given!r}; {userfile.suggest(given, names())}")


def load(name_or_file: str) -> Profile:
    try:
        origin = origin_of(name_or_file, values.located(name_or_file, Path()))
    except ValueError as error:
        raise UsageError(str(error)) from None
    file = Path(origin) if "/" in origin else paths.CLUSTERS / f"{origin}.yaml"
    profile = kind_nodes.adopt(userfile.read_settings(file, Profile))
    return profile.model_copy(update={"name": profile.name or file.stem, "origin": origin})
