"""Is a time worse beyond the noise?

Load only ever adds time. So the candidate is judged by its best run, and the baseline by its
second worst: one slow run on either side decides nothing. On a busy host the baseline's slow
runs would hide too much, so best against best also counts, if every candidate run lost to every
baseline run. With five runs each, chance does that once in 252 times.
"""

import re
from collections.abc import Collection, Sequence

from bootgate.gate.model import Timing
from bootgate.report.model import Report

# Runs of each side before a suspect timing blocks.
RUNS = 5
# How much slower counts, in seconds and as a share: the less is known of the noise, the more.
_BOTH_REPEATED = 5, 0.25
_CANDIDATE_REPEATED = 10, 0.5
_NOT_REPEATED = 30, 1.0


def judge(
    name: str, baseline: Sequence[float], candidate: Sequence[float], second: float = 1
) -> Timing:
    """For what is no time, `second` is the amount that counts as much as one."""

    def margin(usual: float, seconds: float, share: float) -> float:
        return _margin(usual, seconds * second, share)

    usual = _worst_but_one(baseline)
    repeated = next((times for times in (baseline, candidate) if len(times) > 2), None)
    noise = _worst_but_one(repeated) - min(repeated) if repeated else None
    beyond_all = max(*baseline, min(baseline) + margin(min(baseline), *_BOTH_REPEATED))
    suspect_above = limit = min(usual + margin(usual, *_BOTH_REPEATED), beyond_all)
    if min(candidate) > suspect_above:
        if len(candidate) < RUNS:
            limit = usual + margin(usual, *_NOT_REPEATED)
        elif len(baseline) < RUNS:
            limit = usual + max(margin(usual, *_CANDIDATE_REPEATED), noise or 0)
    best = min(candidate)
    return Timing(
        name=name,
        baseline=list(baseline),
        candidate=list(candidate),
        noise=noise and round(noise, 2),
        limit=round(limit, 2),
        status="slower" if best > limit else "unconfirmed" if best > suspect_above else "ok",
    )


def least(candidate: Report, name: str, baseline: Report) -> float:
    """Its time with no more of other work on the host than the baseline had."""
    own, usual = _own_share(candidate, name), _own_share(baseline, name)
    return round(candidate.timings[name] * (own / usual if own < usual else 1), 2)


def is_slower(seconds: float, usual: float) -> bool:
    """For times that each stand for several runs."""
    return seconds > usual + _margin(usual, *_BOTH_REPEATED)


def is_noisy(timing: Timing) -> bool:
    """Whether repeats of one image differed by as much as a regression would."""
    is_time = timing.unit == "s"
    return is_time and (timing.noise or 0) > _margin(min(timing.baseline), *_BOTH_REPEATED)


def describe(timing: Timing) -> str:
    unit, why = timing.unit, timing.why and f"{timing.why}; "
    noise = "not measured" if timing.noise is None else f"{timing.noise:.1f} {unit}"
    return (
        f"{why}candidate {listed(timing.candidate)} {unit}; "
        f"baseline {listed(timing.baseline)} {unit}; noise {noise}; limit {timing.limit:.1f} {unit}"
    )


def listed(times: Sequence[float]) -> str:
    return ", ".join(f"{seconds:.1f}" for seconds in times)


def obstacles(baseline: Report, candidate: Report, ignoring: Collection[str] = ()) -> list[str]:
    """What differs, besides the image, that would change the times."""
    before, after = _conditions(baseline), _conditions(candidate)
    return [
        f"{name} ({before[name] or 'unknown'} against {after[name] or 'unknown'})"
        for name in before
        if before[name] != after[name] and name not in ignoring
    ]


def _conditions(report: Report) -> dict[str, object]:
    return {
        "profile": report.setting.profile,
        "provider": report.setting.provider,
        "CNI": report.setting.cni,
        "node count": len(report.setting.nodes),
        "architecture": report.host.arch,
        "CPU": report.host.cpu,
        "cores": report.host.cores,
        # Less its version: "docker", or "qemu (KVM)".
        "engine": re.sub(r" [^ (]\S*", "", report.host.engine),
    }


def _own_share(report: Report, name: str) -> float:
    seconds = report.timings[name]
    return max(0, 1 - report.lost.get(name, 0) / seconds) if seconds else 1


def _worst_but_one(times: Sequence[float]) -> float:
    return sorted(times)[-2:][0]


def _margin(usual: float, seconds: float, share: float) -> float:
    return max(seconds, usual * share)
