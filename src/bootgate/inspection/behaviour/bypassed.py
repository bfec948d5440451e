"""What bootgate stands in for on a disk. No node shows it, so the reports are compared."""

from collections.abc import Iterator

from bootgate.report.behaviour import Difference
from bootgate.report.model import Report

_WHY = {
    "cloud-init": "bootgate lifts this restriction, so no test shows whether the cloud still fits",
    "image": "bootgate supplies it, and in production the node would have to pull it",
    "mount": "as a container the node does not have these options, so no test shows their effect",
}


def compare(baseline: Report, candidate: Report) -> Iterator[Difference]:
    old, new = baseline.image.bypassed, candidate.image.bypassed
    # One that did not boot has not been looked at, and is reported for that.
    for name in sorted(old.keys() | new.keys()) if baseline.booted and candidate.booted else ():
        if old.get(name) != new.get(name):
            kind = name.partition(".")[0]
            is_gain = kind == "image" and name not in new
            yield Difference(
                name=f"disk.{name}",
                roles=["every node"],
                old=old.get(name, "preloaded" if kind == "image" else None),
                new=new.get(name, "preloaded" if kind == "image" else None),
                status="gain" if is_gain else "changed",
                why="" if is_gain else _WHY.get(kind, ""),
            )
