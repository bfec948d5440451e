"""What the user asked for, validated once into a typed value."""

from pathlib import Path

from bootgate.config import userfile
from bootgate.config.profile import kind_nodes
from bootgate.config.profile.model import NodeSpec, Profile, SshHost
from bootgate.core import paths
from bootgate.core.errors import UsageError

__all__ = ["NodeSpec", "Profile", "SshHost", "load", "names"]


def names() -> list[str]:
    """The profiles that come with bootgate."""
    return sorted(file.stem for file in paths.CLUSTERS.glob("*.yaml") if file.stem != "versions")


def load(name_or_file: str) -> Profile:
    """A built-in name wins over a file of the same name; write ./NAME for the file."""
    for name in names():
        if userfile.fold(name) == userfile.fold(name_or_file):
            return _read(paths.CLUSTERS / f"{name}.yaml", origin=name)
    file = Path(name_or_file)
    if "/" in name_or_file or file.suffix or file.is_file():
        file = file.expanduser().absolute()
        return _read(file, origin=str(file))
    raise UsageError(
        f"no profile is named {name_or_file!r}; {userfile.suggest(name_or_file, names())}"
    )


def _read(file: Path, origin: str) -> Profile:
    profile = kind_nodes.adopt(userfile.read_settings(file, Profile))
    return profile.model_copy(update={"name": profile.name or file.stem, "origin": origin})
