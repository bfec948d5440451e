"""The speed targets, measured in one go against bare kind on the same machine."""

import json
import os
import re
import statistics
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from bootgate.artifacts.images import build_node_image
from bootgate.cluster import bootstrap, lifecycle
from bootgate.config.profile.options import ClusterOptions
from bootgate.config.versions import pins
from bootgate.core import atomic, events
from bootgate.core.converge import converge
from bootgate.machines.engine import open_engine
from bootgate.report import files, markdown
from bootgate.report.model import Report
from bootgate.runner import child, split
from selftest.prove import catalogue

_GATED = "localhost/bootgate/bench:gated"
# Faults of `make prove` that are built into an image. The smoke suite catches the first three.
_SAMPLES = (
    *("kubelet-allows-all", "kubelet-stays-down", "cleaner-deletes-pod-logs"),
    *("no-debug-handlers", "registry-table-misspelt", "runtime-mountflags-slave"),
    "firewall-reload-flushes",
)


@dataclass(frozen=True)
class Figure:
    what: str
    # None when the run that should have given it had another verdict.
    value: float | None
    target: float | None
    unit: str

    @property
    def shown(self) -> str:
        return "another verdict" if self.value is None else f"{self.value:.3g} {self.unit}"

    @property
    def met(self) -> bool:
        return self.value is not None and (self.target is None or self.value <= self.target)


@dataclass(frozen=True)
class Cost:
    report: Report
    seconds: float
    # Of bootgate and the clients that it starts (kind, docker); and of the whole machine.
    own_cpu: float
    all_cpu: float
    megabytes: float


class Bench:
    def __init__(self, out: Path) -> None:
        self._out = out
        self.costs: dict[str, Cost] = {}
        self._bare = 0.0

    def measure(self, parts: Sequence[str]) -> Iterator[Figure]:
        steps: dict[str, Callable[[], Iterator[Figure]]] = {
            "start": self._start_up,
            "waits": self._noticing,
            "smoke": lambda: self._suite("smoke", "kind-flannel", 5),
            "default": lambda: self._suite("default", "kind-flannel", 18),
            "kubeadm": lambda: self._suite("default", "kubeadm-flannel", 18),
            "shards": lambda: self._shards("default", 4, 8),
            "full-shards": lambda: self._shards("full", 8, 12),
            "gate": self._gate,
            "rollout": self._rollout,
            "scale": self._scale,
            "diff": self._diff,
            "fail-fast": self._failing_fast,
            "blocked": self._blocked,
        }
        # Held open, so that a private engine's processor time is never a run's own.
        with open_engine("auto"):
            for part in parts:
                for figure in steps[part]():
                    # At once, since the summary comes only after the last part.
                    events.record("note", f"measured {figure.what}: {figure.shown}")
                    yield figure

    def durations(self) -> str:
        """For e2e/durations.json. A shard's run loads the processor as a split expects."""
        tests = (test for cost in self.costs.values() for test in cost.report.tests)
        measured = {test.id: round(test.seconds) for test in tests if test.outcome == "passed"}
        renewed = {name.partition("[")[0] for name in measured}
        recorded = json.loads(split.DURATIONS.read_bytes())
        kept = {name: seconds for name, seconds in recorded.items() if name not in renewed}
        return json.dumps(kept | measured, indent=0, sort_keys=True) + "\n"

    def _start_up(self) -> Iterator[Figure]:
        bad = self._out / "bad.yaml"
        atomic.write_text(bad, "provider: kind\ncni: flannel\nwokers: 1\n")
        refusal = ["run", f"--profile={bad}", f"--out={self._out / 'refused'}"]
        for what, arguments, code in (
            ("--help", ["--help"], 0),
            ("refusing a profile", refusal, 2),
        ):
            times = []
            for _ in range(5):
                began = time.monotonic()
                exited = child.call(arguments, _unheard)
                times.append(time.monotonic() - began)
            yield Figure(what, statistics.median(times) if exited == code else None, 0.5, "s")

    def _noticing(self) -> Iterator[Figure]:
        """A pod notes when it starts to answer, by the same clock as ours."""
        delays = []
        with lifecycle.new(ClusterOptions()) as cluster, cluster.scope.active():
            bootstrap.gather(cluster)
            bootstrap.advance(cluster, "no-cni")
            for _ in range(10):
                pod = cluster.worker.static_pods.drop("echo-host.yaml")
                converge(pod.answers())
                delays.append(time.time() - pod.journal.entries("start")[0].time)
        yield Figure("until a wait notices, worst of 10", max(delays), 0.5, "s")

    def _suite(self, suite: str, profile: str, factor: float) -> Iterator[Figure]:
        yield from self._bare_once()
        name = f"{suite} on {profile}"
        if not (cost := self._run(name, profile, suite)):
            yield Figure(name, None, factor * self._bare, "s")
            return
        yield Figure(name, cost.seconds, factor * self._bare, "s")
        floor = cost.all_cpu / (os.cpu_count() or 1)
        yield Figure(f"{name}: its processor time, spread over all cores", floor, None, "s")
        yield Figure(f"{name}: own processor share", 100 * cost.own_cpu / cost.all_cpu, 15, "%")
        yield Figure(f"{name}: memory", cost.megabytes, 250, "MB")

    def _bare_once(self) -> Iterator[Figure]:
        if not self._bare:
            self._bare = statistics.median(_bare_kind() for _ in range(3))
            yield Figure("bare kind, median of 3", self._bare, None, "s")

    def _shards(self, suite: str, count: int, factor: float) -> Iterator[Figure]:
        yield from self._bare_once()
        shards = (f"{index}/{count}" for index in range(1, count + 1))
        costs = [self._run(f"{suite} {s}", "kind-flannel", suite, f"--shard={s}") for s in shards]
        slowest = max(cost.seconds for cost in costs if cost) if all(costs) else None
        yield Figure(f"the slowest of {count} shards of {suite}", slowest, factor * self._bare, "s")

    def _gate(self) -> Iterator[Figure]:
        """Of the smoke suite, beside which the gate's own work weighs most."""
        image = self._image()
        gate = ["gate", f"--candidate={image}", "--suite=smoke", f"--out={self._out / 'gate'}"]
        seconds = [_timed(*gate, *more) for more in ([], [f"--baseline={image}"])]
        alone, against = seconds
        ratio = against / alone if alone and against else None
        yield Figure("a gate whose baseline was seen, against one run", ratio, 1.1, "x")

    def _failing_fast(self) -> Iterator[Figure]:
        """Of the full suite, with a baseline that has never run."""
        yield from self._bare_once()
        times = []
        for name in _SAMPLES:
            flags = "--suite=full", "--fail-fast", "--fresh-baseline", "--deadline=10m"
            times.append(self._gated(name, _script(name), *flags, code=1))
            yield Figure(f"until --fail-fast blocks {name}", times[-1], None, "s")
        median = statistics.median(filter(None, times)) if all(times) else None
        yield Figure("until --fail-fast blocks, the median", median, 4 * self._bare, "s")

    def _blocked(self) -> Iterator[Figure]:
        """Of the smoke suite. The first gate only makes sure that the baseline has been seen."""
        first = f"--candidate={self._image()}", "--suite=smoke", f"--out={self._out / 'seen'}"
        if not _timed("gate", *first):
            # The next gate would run the baseline too, and flatter each ratio.
            yield Figure("a gate that passes", None, None, "s")
            return
        passing = self._gated("harmless", "echo harmless >/srv/note", "--suite=smoke", code=0)
        yield Figure("a gate that passes", passing, None, "s")
        for name in _SAMPLES[:3]:
            blocking = self._gated(name, _script(name), "--suite=smoke", code=1)
            ratio = blocking / passing if blocking and passing else None
            yield Figure(f"a gate that blocks {name}, against one that passes", ratio, 1.5, "x")

    def _gated(self, name: str, script: str, *flags: str, code: int) -> float | None:
        sides = f"--candidate={self._image(script)}", f"--baseline={self._image()}"
        out = self._out / f"{flags[0].removeprefix('--suite=')}-{name}"
        return _timed("gate", *sides, f"--out={out}", *flags, code=code)

    def _image(self, script: str = "") -> str:
        setup = self._out / "setup.sh" if script else None
        if setup:
            atomic.write_text(setup, f"set -eu\n{script}\n")
        version, tag = str(pins()["default_kubernetes"]), _GATED + "-changed" * bool(script)
        with open_engine("auto") as engine:
            return build_node_image(engine, version, setup, tag).ref

    def _rollout(self) -> Iterator[Figure]:
        yield from self._bare_once()
        version = str(pins()["default_kubernetes"])
        ends = [f"--from={version}", f"--to={version}", f"--out={self._out / 'rollout'}"]
        yield Figure("a rollout by replacement", _timed("rollout", *ends), 15 * self._bare, "s")

    def _scale(self) -> Iterator[Figure]:
        profile = self._out / "ten-nodes.yaml"
        atomic.write_text(profile, "provider: kind\ncni: flannel\nworkers: 9\n")
        two = self._run("smoke on kind-flannel", "kind-flannel", "smoke")
        ten = self._run("smoke on 10 nodes", str(profile.absolute()), "smoke")
        if not (two and ten):
            yield Figure("10 nodes against 2", None, 5, "x")
            return
        yield Figure("10 nodes against 2: own processor time", ten.own_cpu / two.own_cpu, 5, "x")
        yield Figure("10 nodes against 2: memory", ten.megabytes / two.megabytes, 5, "x")

    def _diff(self) -> Iterator[Figure]:
        """A node image has about 6,000 files; the larger pair has 50,000 more."""
        seconds = []
        for what, more in (("two node images", 0), ("two with 50,000 more files", 50_000)):
            with open_engine("auto") as engine:
                tags = [f"localhost/bootgate/bench:{more}-{side}" for side in "ab"]
                for tag in tags:
                    script = f"cd /srv; seq {more} | xargs -r touch; echo {tag} | tee $(seq 200)"
                    atomic.write_text(self._out / "setup.sh", script)
                    version = str(pins()["default_kubernetes"])
                    build_node_image(engine, version, self._out / "setup.sh", tag)
                began = time.monotonic()
                with child.started(["diff", *tags], _unheard) as run:
                    _, code, usage = os.wait4(run.process.pid, 0)
                seconds.append(time.monotonic() - began)
                engine.run("rmi", *tags)
            yield Figure(
                f"diff of {what}", None if code else seconds[-1], None if more else 15, "s"
            )
            yield Figure(f"diff of {what}: memory", usage.ru_maxrss / 1024, 300, "MB")
        yield Figure("diff of 9 times the files", seconds[1] / seconds[0], 9, "x")

    def _run(self, name: str, profile: str, suite: str, *more: str) -> Cost | None:
        if name not in self.costs:
            out = self._out / re.sub("[ /]", "-", name)
            arguments = ["run", f"--profile={profile}", f"--suite={suite}", f"--out={out}"]
            began, busy = time.monotonic(), _busy_seconds()
            with child.started([*arguments, *more]) as run:
                usage = os.wait4(run.process.pid, 0)[2]
            self.costs[name] = Cost(
                report=files.read(out),
                seconds=time.monotonic() - began,
                own_cpu=usage.ru_utime + usage.ru_stime,
                all_cpu=_busy_seconds() - busy,
                megabytes=usage.ru_maxrss / 1024,
            )
        return self.costs[name] if self.costs[name].report.verdict == "pass" else None


def summary(figures: Sequence[Figure], costs: dict[str, Cost]) -> str:
    lines = ["| What | Measured | Target | |", "|---|---|---|---|"]
    for figure in figures:
        target = "" if figure.target is None else f"{figure.target:.3g} {figure.unit}"
        missed = "" if figure.met else "missed"
        lines.append(f"| {figure.what} | {figure.shown} | {target} | {missed} |")
    for name, cost in costs.items():
        lines += ["", f"## {name}: {cost.report.verdict}", "", _timeline(cost.report), ""]
        lines += [f"- `{t.id}` {t.outcome}, {t.seconds:.0f} s" for t in cost.report.tests]
    return "\n".join(lines) + "\n"


def _timeline(report: Report) -> str:
    steps = [each for each in report.timeline if each.kind == "step" and each.end - each.start >= 1]
    rows = [
        (f"{step.start:.0f}", f"{step.end - step.start:.0f}", step.name, step.detail)
        for step in sorted(steps, key=lambda step: step.start)
    ]
    return markdown.table(("From", "Seconds", "Step", ""), rows)


def _unheard(_line: str) -> None:
    pass


def _script(name: str) -> str:
    return next(each.boot.script for each in catalogue.faults() if each.name == name and each.boot)


def _timed(*arguments: str, code: int = 0) -> float | None:
    began = time.monotonic()
    return time.monotonic() - began if child.call(arguments) == code else None


def _bare_kind() -> float:
    """`kind create cluster` alone, with the image and the nodes of the default profile."""
    with lifecycle.new(ClusterOptions()) as cluster:
        cluster.group.start(cluster.images)
        cluster.provider.enter("no-cni", None, cluster.nodes, cluster.images)
    creation = [event for event in events.logged() if event.name == "kind create cluster"][-1]
    return (creation.end or time.time()) - creation.start


def _busy_seconds() -> float:
    user, nice, system, _, _, irq, softirq = map(int, Path("/proc/stat").read_text().split()[1:8])
    return (user + nice + system + irq + softirq) / os.sysconf("SC_CLK_TCK")
