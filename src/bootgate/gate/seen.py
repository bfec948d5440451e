"""The reports of images that have passed on this host, so that a baseline is run only once."""

import hashlib
import json
import time
from contextlib import suppress
from pathlib import Path

from bootgate.addons import render
from bootgate.core import atomic, paths
from bootgate.core.errors import BootgateError
from bootgate.report import files
from bootgate.report.model import HostFacts, Report
from bootgate.report.scrub import scrubbed
from bootgate.runner import identity
from bootgate.runner.settings import RunSettings

# A host drifts in ways that no report records.
_KEPT_SECONDS = 14 * 24 * 3600


def key(settings: RunSettings, digest: str, host: HostFacts) -> str:
    """Empty if some input can change under its name, as the tag of a replaced image can."""
    options, profile = settings.cluster, settings.cluster.resolve()
    named = [image for _, image in options.replacement_pairs()]
    named += [*profile.cni_images, *(node.image for node in profile.nodes if node.image)]
    try:
        named += render.image_sources(profile)
    except BootgateError:
        return ""  # The run will say what is wrong with the add-on.
    if not digest or not all("@sha256:" in each or Path(each).is_file() for each in named):
        return ""
    parts: list[object] = [
        digest,
        identity.inputs(settings),
        settings.suite,
        identity.code(),
        host.model_dump(),
    ]
    parts += [settings.timeout_scale, settings.jobs]
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:32]


def recall(name: str) -> Report | None:
    """One that is old or cannot be read is as good as never made."""
    with suppress(BootgateError, OSError):
        file = paths.cache("baselines") / f"{name}.json"
        if name and time.time() - file.stat().st_mtime < _KEPT_SECONDS:
            report = files.read(file)
            return report if report.verdict == "pass" else None
    return None


def remember(name: str, report: Report) -> None:
    """Only a pass with its whole record of behaviour: anything else may have been chance."""
    unread = any(area.unread for areas in report.behaviour.values() for area in areas.values())
    if not name or report.verdict != "pass" or unread:
        return
    with suppress(BootgateError, OSError):
        folder = paths.cache("baselines")
        atomic.write_json(folder / f"{name}.json", scrubbed(report))
        for file in folder.glob("*.json"):
            if time.time() - file.stat().st_mtime > _KEPT_SECONDS:
                file.unlink()
