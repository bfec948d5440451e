"""Put a run's report together from its results, its cluster and the event log."""

import platform
import re
import time
from datetime import datetime, timezone
from importlib import metadata
from pathlib import Path

from bootgate.artifacts.images import NodeImage
from bootgate.cluster.model import Cluster
from bootgate.config.profile import checksums
from bootgate.core import events, starvation
from bootgate.machines.qemu import programs as qemu
from bootgate.report import files
from bootgate.report.model import (
    HostFacts,
    Image,
    Moment,
    NodeRan,
    NotCovered,
    Reach,
    Report,
    Setting,
)
from bootgate.runner import capacity, identity
from bootgate.runner.cluster_manager import ClusterManager
from bootgate.runner.settings import RunSettings
from bootgate.stress import measured
from bootgate.workloads import abilities


def describe(settings: RunSettings, manager: ClusterManager, began: float) -> Report:
    """All but the tests, the findings and the verdict."""
    logged = [event for event in events.logged() if (event.end or time.time()) >= began]
    recoveries = [event for event in logged if event.kind == "recovery" and event.end]
    report = files.not_run("")
    report.seconds = round(time.time() - began, 1)
    report.started = datetime.fromtimestamp(began, timezone.utc).isoformat(timespec="seconds")
    report.bootgate = metadata.version("bootgate")
    report.booted, report.components = manager.booted, manager.components
    report.timings = {name: round(seconds, 2) for name, seconds in manager.timings.items()}
    lost = dict(manager.lost)
    for event in recoveries:
        name = f"recovery: {event.name}"
        report.timings[name] = round(max(0, (event.end or 0) - event.start), 2)
        lost[name] = starvation.lost_seconds(event.start, event.end or 0)
        report.timed_by.update({name: event.owner} if event.owner else {})
    report.lost = {name: round(seconds, 2) for name, seconds in lost.items() if seconds}
    report.warnings = list(dict.fromkeys(e.name for e in logged if e.kind == "warning"))
    report.added = sorted({event.name for event in logged if event.kind == "added"})
    report.timeline = [
        _moment(event, began)
        for event in logged
        if event.kind in ("step", "milestone", "fault", "recovery") or not event.ok
    ]
    report.timeline += [
        _moment(events.Event("step", _who_saturates(each), start=each.start, end=each.end), began)
        for each in starvation.spells()
    ]
    report.setting = Setting(suite=settings.suite, timeout_scale=settings.timeout_scale)
    report.setting.added_tests = [str(place) for place in settings.tests]
    report.setting.tests_digest = identity.tests(settings.tests)
    report.tried = abilities.recorded(began)
    report.costs = measured.since(began)
    report.host = host_facts(manager.cluster)
    if manager.cluster:
        _describe_cluster(report, manager.cluster)
    units = {event.name: event.detail for event in logged if event.kind == "not-covered"}
    report.not_covered += [NotCovered(what=what, why=why) for what, why in sorted(units.items())]
    return report


def _describe_cluster(report: Report, cluster: Cluster) -> None:
    image, profile, setting = cluster.image, cluster.profile, report.setting
    report.image = image_of(image)
    if any(each != image for each in cluster.images.values()):
        report.nodes = [
            NodeRan(name=name, kubernetes=str(each.kubernetes), image=image_of(each))
            for name, each in cluster.images.items()
        ]
    setting.profile, setting.provider, setting.cni = profile.name, profile.provider, profile.cni
    setting.kubernetes, setting.nodes = str(image.kubernetes), [node.name for node in cluster.nodes]
    setting.profile_keys = checksums.of_keys(profile)
    report.added = list(dict.fromkeys([*image.added, *cluster.record.added, *report.added]))
    blind_spots = {**cluster.provider.blind_spots, **cluster.group.blind_spots}
    report.not_covered = [NotCovered(what=what, why=why) for what, why in blind_spots.items()]
    for (source, target, via), results in sorted(cluster.kit.reach.items()):
        ok, detail = min(results.values())
        report.reachability.append(
            Reach(source=source, target=target, via=via, ok=ok, detail=detail)
        )


def host_facts(cluster: Cluster | None) -> HostFacts:
    cores = capacity.processors()
    host = HostFacts(arch=platform.machine(), cpu=_cpu(), cores=cores, kernel=platform.release())
    if cluster and (engine := cluster.provider.site.engine):
        host.engine = f"{engine.name} {engine.version}"
    elif cluster and cluster.profile.vm:
        host.engine = qemu.describe()
    return host


def image_of(image: NodeImage) -> Image:
    return Image(ref=image.ref, digest=image.digest, source=image.source, bypassed=image.bypassed)


def _moment(event: events.Event, began: float) -> Moment:
    start, end = (round(max(0, at - began), 2) for at in (event.start, event.end or time.time()))
    return Moment(
        kind=event.kind,
        name=event.name,
        node=event.node,
        start=start,
        end=end,
        ok=event.ok,
        detail=event.detail[:500],
    )


def _cpu() -> str:
    info = Path("/proc/cpuinfo")
    match = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    return match[1] if match else platform.processor()


def _who_saturates(spell: starvation.Period) -> str:
    if any(spell.shared_with(each.start, each.end) for each in starvation.spells(foreign=True)):
        return "other work saturates this host"
    return "the run's other jobs saturate this host"
