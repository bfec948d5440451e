"""What tells one profile from another of the same name, with none of its content."""

import hashlib
from contextlib import suppress
from pathlib import Path

from bootgate.config.profile.model import Profile

# These say which image is tested, and where; a report has fields of its own for that.
_ELSEWHERE = {"name", "origin", "provider", "cni", "kubernetes", "image"}
_ELSEWHERE |= {"vm", "hosts", "ssh_config", "registry_mirror", "registry_ca"}


def of_keys(profile: Profile) -> dict[str, str]:
    keys = profile.model_dump(exclude=_ELSEWHERE, exclude_defaults=True)
    return {key: _checksum(value) for key, value in keys.items()}


def _checksum(value: object) -> str:
    """A file counts by its content, since another checkout has it under another path."""
    digest = hashlib.sha256()
    if isinstance(value, Path):
        with suppress(OSError):
            for file in sorted(value.iterdir()) if value.is_dir() else [value]:
                digest.update(file.read_bytes() if file.is_file() else b"")
    else:
        digest.update(repr(value).encode())
    return digest.hexdigest()[:12]
