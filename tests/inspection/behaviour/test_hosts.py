"""Whatever the two hosts are, a loss never passes. Images and hosts are drawn from a seed."""

import random
from dataclasses import dataclass, replace

import pytest
from stored_reports import RECORDED

from bootgate.inspection import compare
from bootgate.report import files
from bootgate.report.behaviour import Area

REPORT = files.read(RECORDED)
CAPABILITIES = frozenset({"CHOWN", "KILL", "MKNOD", "NET_RAW", "SETUID"})
BACKLOG = "net.core.somaxconn"
FLAGS = ("noexec", "nosuid", "nodev")


@dataclass(frozen=True)
class Host:
    kernel: str
    tasks: int
    open_files: int
    most_open_files: int
    capabilities: frozenset
    seccomp: bool
    mount: frozenset
    backlog: int


@dataclass(frozen=True)
class Image:
    """None leaves a value to the host."""

    tasks: int | None
    open_files: int | None
    dropped: frozenset
    seccomp: bool
    mount: frozenset
    backlog: int | None


PLAIN = Image(None, None, frozenset(), False, frozenset(), None)


def some(draw, among, chance):
    return frozenset(each for each in sorted(among) if draw.random() < chance)


def any_host(draw):
    open_files = draw.choice([4096, 20000, 524288, 1048576])
    return Host(
        kernel=draw.choice(["6.8", "6.17"]),
        tasks=draw.choice([32767, 63001, 127003, 192690]),
        open_files=open_files,
        most_open_files=draw.choice([open_files, 1048576, 1073741816]),
        capabilities=CAPABILITIES - some(draw, CAPABILITIES, 0.1),
        seccomp=draw.random() < 0.2,
        mount=some(draw, FLAGS, 0.4),
        backlog=draw.choice([128, 4096, 65535]),
    )


def any_image(draw):
    return Image(
        tasks=draw.choice([None, 2500, 50000]),
        open_files=draw.choice([None, 8192, 65536, 1000000]),
        dropped=some(draw, CAPABILITIES, 0.1),
        seccomp=False,
        mount=some(draw, FLAGS, 0.1),
        backlog=draw.choice([None, 1024, 8192]),
    )


def got(image, host):
    """What the kernel would give, by the field of the image that asks for it."""
    return {
        "tasks": image.tasks or host.tasks * 15 // 100,
        "open_files": min(image.open_files or host.open_files, host.most_open_files),
        "dropped": host.capabilities - image.dropped,
        "seccomp": image.seccomp or host.seccomp,
        "mount": image.mount | host.mount,
        "backlog": image.backlog or host.backlog,
    }


def report(image, host, *, measured=True):
    def listed(names):
        return ", ".join(sorted(names)) or "none"

    def mode(filtered):
        return "filtered" if filtered else "unconfined"

    has = got(image, host)
    facts = {"kernel": host.kernel, "memory": str(host.tasks)}
    pod = Area(
        values={
            "cgroup.pids": str(has["tasks"]),
            "rlimit.nofile.hard": str(has["open_files"]),
            "capabilities": listed(has["dropped"]),
            "seccomp": mode(has["seccomp"]),
            "mount.emptyDir": listed(has["mount"]),
        }
    )
    sysctl = Area(values={BACKLOG: str(has["backlog"])})
    if measured:
        sysctl.given = {BACKLOG: str(host.backlog)}
        sysctl.sources = {BACKLOG: ["/etc/sysctl.conf"]} if image.backlog else {}
        facts["capabilities"] = listed(host.capabilities)
        pod.given = {
            "rlimit.nofile.hard": str(host.open_files),
            "seccomp": mode(host.seccomp),
            "mount.emptyDir": listed(host.mount),
        }
        pod.ceilings = {
            "cgroup.pids": str(host.tasks),
            "rlimit.nofile.hard": str(host.most_open_files),
            "capabilities": listed(host.capabilities),
        }
    else:
        pod.inherited = list(pod.values)
    # What the image's files ask for, as the areas `service` and `setting` hold it.
    declared = ("open_files", "dropped", "seccomp", "mount") if measured else ()
    asked = Area(values={key: str(getattr(image, key)) for key in declared})
    behaviour = {
        "worker": {"host": Area(values=facts), "pod": pod, "sysctl": sysctl, "setting": asked}
    }
    return REPORT.model_copy(update={"behaviour": behaviour})


def passes(baseline, candidate, areas=""):
    found = compare.between(baseline, candidate)
    blocking = [e for e in found.differences if e.needs_acceptance and e.name.startswith(areas)]
    return not (blocking or found.gaps)


def worsened(draw, image, host):
    """An image that gets less on that host, and the field in which it does."""
    has = got(image, host)
    losses = {
        name: has[name] // draw.choice([2, 3, 7]) for name in ("tasks", "open_files", "backlog")
    }
    losses |= {"seccomp": True, "mount": image.mount | {draw.choice(FLAGS)}}
    losses["dropped"] = image.dropped | {draw.choice(sorted(CAPABILITIES))}
    field = draw.choice(sorted(losses))
    worse = replace(image, **{field: losses[field]})
    return (worse, field) if got(worse, host) != has else worsened(draw, image, host)


def is_less(field, new, old):
    return new > old if field in ("seccomp", "mount") else new < old


@pytest.mark.parametrize("seed", range(3))
def test_a_loss_never_passes(seed):
    draw = random.Random(seed)
    for _ in range(300):
        image, there, here = any_image(draw), any_host(draw), any_host(draw)
        worse, field = worsened(draw, image, here)
        case = image, there, worse, here

        assert not passes(report(image, there), report(worse, here)), case
        # What was measured tells it alone, unless this host would have given just as little.
        has = got(worse, here)[field]
        if is_less(field, has, got(image, there)[field]) and has != got(PLAIN, here)[field]:
            assert not passes(report(image, there), report(worse, here), ("pod.", "sysctl.")), str(
                case
            )


@pytest.mark.parametrize("seed", range(3))
def test_a_loss_never_passes_between_records_that_did_not_measure_their_hosts(seed):
    draw = random.Random(seed)
    for _ in range(200):
        image, host = any_image(draw), any_host(draw)
        here = replace(host, kernel=draw.choice(["6.8", "7.3"]))
        worse, _ = worsened(draw, image, here)

        assert not passes(report(image, host, measured=False), report(worse, here, measured=False))


@pytest.mark.parametrize("seed", range(3))
def test_an_image_is_never_blamed_for_its_host(seed):
    draw = random.Random(seed)
    for _ in range(300):
        image, there, here = any_image(draw), any_host(draw), any_host(draw)

        found = compare.between(report(image, there), report(image, here))

        assert not [e for e in found.differences if e.needs_acceptance], str((image, there, here))
        # Nothing shows whether an image asks for what its host imposed anyway.
        is_hidden = image.dropped - there.capabilities or image.mount & (there.mount - here.mount)
        assert is_hidden or not found.gaps, str((image, there, here))
