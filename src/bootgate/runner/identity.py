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
from bootgate.report import authorship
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
    profile = options.resolve()
    keys = profile.model_dump(exclude={"image", "origin", "kubernetes", "hosts", "addons"})
    keys["pod_images"] = [_image(each) for each in profile.pod_images]
    for node in keys["nodes"]:
        node["image"] = node["image"] and _image(node["image"])
    given = [
        keys,
        checksums.of_keys(profile).get("addons"),
        [_image(each) for addon in profile.addons for each in addon.images],
        options.node_setup,
        options.file_pairs(),
        [(name, _image(to)) for name, to in options.replacement_pairs()],
        options.assets,
        tests(settings.tests),
    ]
    return _digest([json.dumps(given, default=_content, sort_keys=True)])


def tests(places: Iterable[Path]) -> str:
    """Of what --tests adds, with the files beside the tests. Empty if it adds nothing."""
    return _digest(found) if (found := sorted(map(_content, places))) else ""


def _image(given: str) -> str | Path:
    return Path(given) if Path(given).is_file() else given


def _content(item: object) -> str:
    if not isinstance(item, Path):
        return str(item)
    if not item.is_dir():
        return store.file_digest(item) if item.is_file() else ""
    # Results and caches may lie among a user's tests, and differ from run to run.
    if item.name == "__pycache__":
        return ""
    inside = [each for each in sorted(item.iterdir()) if each.name[0] != "."]
    given = (each for each in inside if not authorship.is_ours(each))
    held = [f"{each.name} {content}" for each in given if (content := _content(each))]
    return _digest(held) if held else ""


def _digest(parts: Iterable[str]) -> str:
    return hashlib.sha256("\0".join(filter(None, parts)).encode(errors="replace")).hexdigest()[:16]
