"""The user's own Docker or Podman."""

import hashlib
import json
import os
import shutil
from pathlib import Path

from bootgate.core import atomic, paths
from bootgate.core.errors import HostError
from bootgate.machines.engine import client


def search(*, first_only: bool) -> tuple[list[client.Engine], list[str]]:
    """The engines that answer, best first, and why each of the others does not."""
    names: list[client.Name] = ["docker", "podman"]
    if os.environ.get("KIND_EXPERIMENTAL_PROVIDER") == "podman":
        names.reverse()
    engines, reasons = [], []
    for name in names:
        try:
            engines.append(_connect(name))
        except HostError as error:
            reasons.append(f"{name}: {error}")
        if engines and first_only:
            break
    return engines, reasons


def _connect(name: client.Name) -> client.Engine:
    program = shutil.which(name)
    if not program:
        raise HostError("not on PATH")
    env = client.environment(name)
    if name == "docker" and (config := _config_without_proxies()):
        env["DOCKER_CONFIG"] = str(config)
    return client.connect(name, program, env)


def _config_without_proxies() -> Path | None:
    """A twin of the user's Docker folder, if its `proxies` would be put into every container."""
    original = Path(os.environ.get("DOCKER_CONFIG") or Path.home() / ".docker").absolute()
    try:
        settings = json.loads((original / "config.json").read_bytes())
    except (OSError, ValueError):
        return None
    if not isinstance(settings, dict) or not settings.get("proxies"):
        return None
    # Caches get uploaded, so credentials stay out. Pulls read them from the original.
    kept = {
        key: settings[key] for key in settings.keys() & {"currentContext", "cliPluginsExtraDirs"}
    }
    twin = paths.cache("docker-config", hashlib.sha256(bytes(original)).hexdigest()[:12])
    for entry in original.iterdir():
        if entry.name != "config.json":
            try:
                (twin / entry.name).symlink_to(entry)
            except FileExistsError:
                continue
    atomic.write_text(twin / "config.json", json.dumps(kept))
    return twin
