"""Where bootgate keeps and finds things."""

import os
from pathlib import Path

from bootgate.core.errors import HostError

_PACKAGE = Path(__file__).resolve().parents[1]
# A wheel carries these folders inside the package; a checkout has them at its top.
DATA = _PACKAGE / "data" if (_PACKAGE / "data").is_dir() else _PACKAGE.parents[1]
CLUSTERS = DATA / "clusters"
MANIFESTS = DATA / "manifests"
SCENARIOS = DATA / "e2e"


def cache(*parts: str) -> Path:
    """A folder in the cache, made if it is missing. BOOTGATE_CACHE moves the whole cache."""
    # Late, since refusing bad input needs no cache and should be quick.
    import platformdirs

    root = os.environ.get("BOOTGATE_CACHE") or platformdirs.user_cache_dir("bootgate")
    folder = Path(root).expanduser().absolute().joinpath(*parts)
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise unwritable_cache(error) from None
    return folder


def unwritable_cache(error: OSError) -> HostError:
    return HostError(
        f"cannot write to the cache: {error.filename}: {error.strerror}; "
        "set BOOTGATE_CACHE to a folder that you can write to"
    )
