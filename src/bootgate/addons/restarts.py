"""What has restarted between two looks at an add-on's pods."""

from collections.abc import Iterator, Mapping
from datetime import datetime
from typing import NamedTuple

from bootgate.addons import causes
from bootgate.addons.readiness import restart_counts, title_of
from bootgate.core import starvation
from bootgate.kube import manifests
from bootgate.kube.manifests import Object
from bootgate.kube.status import container_states

# How a container ends that is told to stop, or is killed.
_STOPPED = (0, 137, 143)
# As long as a liveness probe or a lease usually takes to run out.
_PATIENCE_SECONDS = 30


class Restart(NamedTuple):
    pod: Object
    said: str
    # A saturated host may have brought it about.
    by_load: bool = False


def restarts_between(
    before: Mapping[str, Object], now: Mapping[str, Object], *, replaced: bool
) -> Iterator[Restart]:
    """The pods are given by their UIDs. With `replaced`, one that has gone counts too."""
    for uid in before.keys() - now.keys() if replaced else ():
        yield Restart(before[uid], f"{title_of(before[uid])} was deleted or evicted")
    for uid, pod in now.items():
        counts = restart_counts(before.get(uid, {}))
        for each in container_states(pod):
            if each["restartCount"] > counts.get(each["name"], 0):
                how = causes.how_it_ended(each) or "ended"
                said = f"{title_of(pod)}: the container {each['name']} {how}"
                yield Restart(pod, said, _is_by_load(pod, each["name"], causes.ending(each)))


def _is_by_load(pod: Object, name: str, ended: Object) -> bool:
    spec = next(each for each in manifests.containers(pod) if each["name"] == name)
    probed = "livenessProbe" in spec or "startupProbe" in spec
    if not ended.get("finishedAt") or (ended["exitCode"] in _STOPPED and not probed):
        return False
    end = datetime.fromisoformat(ended["finishedAt"].replace("Z", "+00:00")).timestamp()
    return bool(starvation.saturated_seconds(end - _PATIENCE_SECONDS, end))
