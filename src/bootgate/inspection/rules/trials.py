"""What only a trial on the live node can show, so that the failure brings its cause along."""

from collections.abc import Iterator

from bootgate.inspection.diagnosis import origins
from bootgate.inspection.diagnosis.case import Case
from bootgate.inspection.rule import Observation, cause, define, node_rule, rule, symptom
from bootgate.inspection.snapshot import Snapshot
from bootgate.inspection.subjects.runtime import Runtime
from bootgate.inspection.subjects.units import Units

define("""
preflight-failed, machine 60: kubeadm's preflight checks refused the node.
    Fix: Fix what kubeadm names.
job-cannot-run, unit 22: A unit, a timer, a cron job or a file of logrotate's is switched on and can
    never run: nothing triggers it, it is passed over, or it lacks its program or its user.
    Fix: Mend what is named, or take the job out of the image.
shutdown-not-graceful, kubelet 36: A shutdown does not give pods the hook, the signal, the time or
    the order that the kubelet's settings promise.
    Fix: Have logind's InhibitDelayMaxSec cover the kubelet's shutdownGracePeriod, and let nothing
    else stop pods or their runtime first.
pull-settings-invalid, runtime 35: A `hosts.toml`, a login or a credential provider cannot be used.
    Fix: Fix the file; the runtime passes over what it cannot read.
node-exposed, machine 90: A daemon lets in a client with no rights, or nodes share a private key.
    Fix: Put back the setting or the mode that is named, or delete the key as the build ends.
pause-image-unpinned, runtime 45: The kubelet's garbage collection may remove the sandbox image.
    Fix: Name it in full, as the runtime lists it. containerd pins it from 1.6.22 and 1.7.3.
feature-not-started, kubelet 35: The kubelet or containerd runs on without a part that it could not
    start.
    Fix: Provide what the feature needs, or switch it off.
static-pod-runs-twice, static-pods 40: The old and the new copy of an edited pod ran at once.
    Fix: Use a kubelet that waits for the old pod to stop.
addon-need-unmet, machine 57: One of your add-ons fails for something that the node lacks.
    Fix: Give the image what the add-on needs, or change the add-on.
node-leaks, runtime 60: With each round of pods, the node keeps more of something.
    Fix: Find the change in the CNI plugins (links, routes, leases, rules), in containerd or runc
    (shims, mounts, cgroups, state), or in the daemon that is named.
eviction-fails, kubelet 47: When the node runs short, the kubelet evicts no pod, or the wrong one.
    Fix: Set thresholds for memory.available and nodefs.available. Naming one in --eviction-hard
    or evictionHard drops the defaults of the others.
daemon-dies-before-pods, unit 48: When the node runs short, the kubelet or containerd is killed.
    Fix: Give it an OOM score of -999, and no tight limit on its memory or tasks.
""")

# By what was wanted: the finding, and how its summary starts.
_FINDINGS = {
    "job-runs": ("job-cannot-run", ""),
    "pull-settings": ("pull-settings-invalid", ""),
    "features": ("feature-not-started", ""),
    "orderly-shutdown": ("shutdown-not-graceful", "at a shutdown, "),
    "closed": ("node-exposed", ""),
    "no-leak": ("node-leaks", "deleted pods leave behind "),
    "pause-image": (
        "pause-image-unpinned",
        "image garbage collection can remove the pause image: ",
    ),
    "one-copy": (
        "static-pod-runs-twice",
        "the kubelet started a pod while its old copy still ran: ",
    ),
}


@node_rule(lambda case, host: host.name in case.failure.nodes and bool(case.failure.seen))
def trials(case: Case, host: Snapshot) -> Iterator[Observation]:
    first, *more = case.failure.seen.splitlines()
    if case.wanted("preflight"):
        summary = f"kubeadm's preflight checks failed: {first}"
        yield symptom("preflight-failed", host, summary, *more, layer="kubelet", permanent=True)
    elif case.wanted("eviction"):
        yield _traced("eviction-fails", host, first, origins.related(host, "eviction"))
    elif case.wanted("daemons-last") and case.failure.units:
        name = case.failure.units[0]
        own = origins.related(host, "oomScoreAdj") if name == "kubelet" else []
        unit = host[Units].daemons.get(name, {})
        line = origins.unit_line(host, unit, "OOMScoreAdjust|Memory(Max|Limit)|TasksMax")
        yield _traced("daemon-dies-before-pods", host, first, [*own, line])
    elif case.failure.wanted in _FINDINGS:
        id_, start = _FINDINGS[case.failure.wanted]
        places = origins.related(host, first)[:1] if case.wanted("features") else []
        if case.wanted("pause-image"):
            places = [host[Runtime].config.place("cri.pinned_images.sandbox")]
        yield _traced(id_, host, start + first, places, *more)


def _traced(id_: str, host: Snapshot, said: str, places: list[str], *more: str) -> Observation:
    see = "".join(f"; see {origins.where(place)}" for place in places[:1] if place)
    return cause(id_, host, said + see, *places, *more, fits=True)


@rule()
def unmet_needs(case: Case) -> Iterator[Observation]:
    """An add-on's logs are in no bundle."""
    failure = case.failure
    if case.wanted("addon") and failure.seen:
        yield cause("addon-need-unmet", next(iter(failure.nodes), None), failure.seen, fits=True)
