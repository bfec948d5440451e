"""Digests that tell whether two runs did the same thing, wherever their files lay."""

import functools
import hashlib
import json
from collections.abc import Iterable
from pathlib import Path

import bootgate
from bootgate.artifacts import store
from bootgate.config.profile import checksums
from bootgate.core import paths
from bootgate.runner.settings import RunSettings


@functools.cache
def code() -> str:
    """Of bootgate itself, since a checkout changes while its version stays."""
    package = Path(bootgate.__file__).parent
    source = [each for each in sorted(package.iterdir()) if each != paths.DATA]
    return _digest(map(_content, (*source, paths.SCENARIOS, paths.MANIFESTS, paths.CLUSTERS)))


def inputs(settings: RunSettings) -> str:
    """Of all that the user gave, apart from the image."""
    options = settings.cluster
    resolved = options.resolve()
    profile = resolved.model_dump(exclude={"image", "origin", "kubernetes", "hosts", "addons"})
    named = [*resolved.pod_images, *(each for addon in resolved.addons for each in addon.images)]
    assets = sorted(options.assets.rglob("*")) if options.assets else []
    given = [
        profile,
        checksums.of_keys(resolved).get("addons"),
        [Path(each) for each in named if each.startswith("/")],
        options.node_setup,
        options.file_pairs(),
        [
            (name, Path(to) if Path(to).is_file() else to)
            for name, to in options.replacement_pairs()
        ],
        # Too large to read again.
        [(file.name, file.stat().st_size) for file in assets if file.is_file()],
        settings.tests,
    ]
    return _digest([json.dumps(given, default=_content, sort_keys=True)])


def _content(item: object) -> str:
    if not isinstance(item, Path):
        return str(item)
    if not item.is_dir():
        return store.file_digest(item) if item.is_file() else ""
    # Results and caches may lie among a user's tests, and differ from run to run.
    if item.name == "__pycache__" or (item / "report.json").exists():
        return ""
    inside = ((each.name, _content(each)) for each in sorted(item.iterdir()) if each.name[0] != ".")
    held = [f"{name} {content}" for name, content in inside if content]
    return _digest(held) if held else ""


def _digest(parts: Iterable[str]) -> str:
    return hashlib.sha256("\0".join(filter(None, parts)).encode(errors="replace")).hexdigest()[:16]
