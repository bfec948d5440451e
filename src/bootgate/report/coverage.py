"""What a pass stands for, and what it does not, in a few lines."""

import re

from bootgate.report.behaviour import LACKING, UNKNOWN, WORKS
from bootgate.report.model import Report

ADDON_TESTS = "test_addons.py"
# By the files of the scenarios.
_TOPICS = {
    "bootstrap": r"bootstrap|standalone|no_pod_cidr|before_cni|late_join",
    "pods' life cycles": r"static_pods|mirror_pods|init_containers|hooks|probes|pod_endings|killed",
    "the pod network and DNS": r"traffic|dns|node_ports|cni|calico",
    "network policy": r"policy",
    "logs, exec and metrics": r"streams|metrics",
    "volumes": r"volumes|agents",
    "security contexts": r"security",
    "exposure": r"exposure",
    "limits": r"limits|full_node",
    "leaks": r"churn",
    "eviction": r"pressure",
    "image pulls": r"pull|registry",
    "unusual pod images": r"pod_images",
    "optional pod features": r"pod_features|device_plugin",
    "restarts and crashes": r"restarts|crashes|api_away|control_plane|high_availability",
    "reboots": r"reboot",
}


def lines(report: Report, *, compared: bool = False) -> list[str]:
    """`compared` is for a gate that had a baseline's behaviour to compare with."""
    if not report.tests or report.setting.rollout:
        return []
    files = {test.id.partition("::")[0] for test in report.tests}
    covered = [
        topic
        for topic, pattern in _TOPICS.items()
        if any(re.match(rf"test_({pattern})", file) for file in files)
    ]
    lacking = [topic for topic in _TOPICS if topic not in covered]
    covered += ["your add-ons"] if ADDON_TESTS in files else []
    covered += ["your own tests"] if report.setting.own_tests else []
    covered += ["limits and settings against the baseline's"] if compared else []
    lacking += [] if compared else ["changes in limits and settings, which need a gate's baseline"]
    lacking += [gap.what for gap in report.not_covered if "::" not in gap.what]
    lacking += [
        f"{name}, since {tried.detail.partition(': ')[0]}"
        for name, tried in report.tried.items()
        if tried.value == UNKNOWN
    ]
    if ruled_out := sum("::" in gap.what for gap in report.not_covered):
        lacking.append(f"{ruled_out} test(s) that cannot run on this cluster")
    lacking.append("your hardware, cloud, load, and whatever takes longer than a run to show")
    if report.setting.selection or report.shard:
        depth = ", as far as the selected tests go,"
    else:
        depth = ", with one check of each kind," if report.setting.suite == "smoke" else ""
    absent = [name for name, tried in report.tried.items() if tried.value == LACKING]
    return [
        f"A pass covers{depth} {'; '.join(covered) or 'only these tests'}.",
        f"It does not cover {'; '.join(lacking)}.",
        *([f"The node lacks these abilities: {', '.join(absent)}."] if absent else []),
    ]


def abilities(report: Report) -> list[tuple[str, str]]:
    """Those that work come last."""
    ranked = sorted(report.tried.items(), key=lambda each: each[1].value == WORKS)
    return [
        (name, f"{tried.value} ({tried.what})" + f": {tried.detail}" * bool(tried.detail))
        for name, tried in ranked
    ]
