"""What a test says about itself, and what follows: whether it runs, when, and with which others."""

import re
import shlex
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

import pytest

from bootgate.cluster.canary.model import CanaryCluster
from bootgate.cluster.model import Cluster
from bootgate.cni.base import ASSUMED
from bootgate.config import userfile
from bootgate.core import paths
from bootgate.core.errors import UsageError
from bootgate.kube.stages import STAGES, Stage, rank
from bootgate.runner import added_tests, canary, each_family

T = TypeVar("T")
# For a test that has a name of its own in reports.
ID = pytest.StashKey[str]()
MARKERS = (
    "stage(name, until=None): the stage that the test needs, and the one that it takes it on to",
    "smoke: part of the smoke suite",
    "slow: part of the full suite alone",
    "needs(*features, since=None, before=None, of=None, why=''): elsewhere it is not covered",
    "overlap(wave='', long=False): may run at the same time as the other tests of that wave",
    "policy: uses a NetworkPolicy if the CNI enforces any; your own tests need not say so",
    "each_family: runs once for each IP family of the cluster, which it may take as `ip_family`",
    "each_addon: runs once for each add-on of the profile, whose name it takes as `addon_name`",
    "disruptive: disturbs a node or the cluster, so it runs last and the cluster must settle after",
    "standing: judges the pods that stand through the run, so it runs after the other tests",
    "canary(*needs): stays in its namespace and reads nothing of other workloads, so a canary runs "
    "it; with 'disposable', it changes its node",
    "last: ends the life of those pods, as a reboot does, so it runs after their judgement",
)
_ON_CONTROL_PLANES = ("kube-apiserver", "kube-controller-manager", "kube-scheduler")
_COMPONENTS = ("kubelet", "kube-proxy", *_ON_CONTROL_PLANES)
_LACKING = {
    "worker": "the profile has no worker",
    "two-nodes": "the profile has one node",
    "ha": "the profile has one control plane",
    "etcd-quorum": "with fewer than three control planes, etcd cannot spare one",
    "policy": "this CNI enforces no NetworkPolicy",
    "overlay": "this CNI has no known tunnel",
    "agent": "this CNI has no known agent",
    "host-port": "this CNI is not known to support hostPort",
    "masquerade": "this CNI is not known to masquerade what leaves the cluster",
    "outside": "only beside container nodes can bootgate start a machine outside the cluster",
    "reboot": "this provider cannot reboot a node",
    "power-cut": "this provider cannot cut a node's power",
    "late-join": "this provider cannot add a node",
    "own-machines": "bootgate can set limits only on the containers and virtual machines it makes",
    "own-kernel": "container nodes share the host's kernel",
    **{name: f"it is for the {name} provider" for name in ("kind", "kubeadm")},
    **{name: f"it is for {name}" for name in ("flannel", "calico", "calico-ipam", "cilium")},
    **dict.fromkeys(ASSUMED, ""),
}


@dataclass(frozen=True)
class Marks:
    stage: Stage
    until: Stage | None
    disruptive: bool
    # None for a test that runs alone.
    wave: str | None
    long: bool
    # 1 for `standing` and 2 for `last`.
    phase: int = 0

    @classmethod
    def of(cls, item: pytest.Item) -> "Marks":
        staged, overlap = item.get_closest_marker("stage"), item.get_closest_marker("overlap")
        stage, until = _read(item, staged, _stage) if staged else ("networked", None)
        wave, long = _read(item, overlap, _overlap) if overlap else (None, False)
        disruptive = bool(item.get_closest_marker("disruptive"))
        # A user's own test may well drain a node.
        last = item.get_closest_marker("last") or (disruptive and is_own(item))
        phase = 1 if item.get_closest_marker("standing") else 2 if last else 0
        return cls(stage, until, disruptive, wave, long, phase)

    @property
    def order(self) -> tuple[int, int, int, bool, bool, str]:
        """Equal for the tests of one wave."""
        return (
            rank(self.stage),
            rank(self.until),
            self.phase,
            self.disruptive,
            self.wave is None,
            self.wave or "",
        )


def is_scenario(item: pytest.Item) -> bool:
    return "cluster" in getattr(item, "fixturenames", ()) and "_bootgate" in item.fixturenames  # type: ignore[attr-defined]


def identify(item: pytest.Item) -> str:
    """The same wherever bootgate is installed, so that reports compare."""
    if ID in item.stash:
        return item.stash[ID]
    test = item.nodeid.partition("::")[2]
    if not is_own(item):
        return f"{item.path.resolve().relative_to(paths.SCENARIOS)}::{test}"
    if file := added_tests.file_name(item):
        return f"{file}::{test}"
    # pytest names no file that was given by itself from outside its root folder.
    return item.nodeid if item.nodeid.partition("::")[0] else item.path.name + item.nodeid


def in_suite(item: pytest.Item, suite: str) -> bool:
    if suite == "smoke":
        return bool(item.get_closest_marker("smoke"))
    return suite == "full" or not item.get_closest_marker("slow")


def uses_policy(item: pytest.Item) -> bool:
    needs = any("policy" in mark.args for mark in item.iter_markers("needs"))
    return needs or bool(item.get_closest_marker("policy")) or is_own(item)


def is_own(item: pytest.Item) -> bool:
    return not item.path.resolve().is_relative_to(paths.SCENARIOS)


def selection(config: pytest.Config) -> str:
    """Those of pytest's arguments that may leave out part of the suite."""
    places = {(config.invocation_params.dir / word).resolve() for word in config.args}
    words = [] if paths.SCENARIOS in places else list(config.args)
    words = [word.removeprefix(f"{paths.SCENARIOS}/") for word in words]
    for flag in ("-k", "-m", "--deselect", "--ignore", "--ignore-glob"):
        if given := config.getoption(flag):
            for value in [given] if isinstance(given, str) else given:
                words += [flag, value]
    for setting in config.getoption("--override-ini") or ():
        words += ["-o", setting] if setting.startswith("python_") else []
    words += [flag for flag in ("--lf", "--sw") if config.getoption(flag, False)]
    return shlex.join(words)


def ruled_out(item: pytest.Item, cluster: Cluster) -> str | None:
    """Why the test cannot run on this cluster, as far as is known before it boots."""
    if isinstance(cluster, CanaryCluster) and (why := canary.ruled_out(item, cluster)):
        return why
    stage = Marks.of(item).stage
    needs = [_read(item, mark, _needs) for mark in item.iter_markers("needs")]
    if stage != "networked" and stage not in cluster.provider.stages:
        return f"{cluster.profile.provider} cannot stop at the stage {stage}; use a kubeadm profile"
    family = each_family.of(item) or cluster.profile.families[0]
    for features, since, before, of, why in needs:
        if "policy" in features and (gap := cluster.cni.policy_gaps.get(family)):
            return gap
        for feature in features:
            if feature in ASSUMED and (gap := cluster.cni.gaps.get(feature)):
                return gap
            if feature not in cluster.features | ASSUMED:
                return why or _LACKING[feature]
        # A feature that no component is named for may depend on any.
        nodes = cluster.control_planes if of in _ON_CONTROL_PLANES else cluster.nodes
        versions = [cluster.version if of == "kube-proxy" else cluster.version_of(n) for n in nodes]
        if since and min(versions) < since:
            return why or f"it needs {of or 'Kubernetes'} {'.'.join(map(str, since))} or later"
        if before and max(versions) >= before:
            return why or f"it is for {of or 'Kubernetes'} before {'.'.join(map(str, before))}"
    return canary.not_asked(identify(item), cluster) if isinstance(cluster, CanaryCluster) else None


def too_late(item: pytest.Item, cluster: Cluster) -> str | None:
    """Why a named cluster cannot run a test that a fresh one could."""
    if rank(cluster.stage) > rank(stage := Marks.of(item).stage):
        return f"{cluster} is past the stage {stage}; make one with `bootgate up --stage {stage}`"
    return None


def _read(item: pytest.Item, mark: pytest.Mark, reader: Callable[..., T]) -> T:
    """A misspelling must not run a test at another stage, or rule it out for ever."""
    try:
        return reader(*mark.args, **mark.kwargs)
    except (TypeError, ValueError) as error:
        said = str(error).removeprefix(f"{reader.__name__}() ")
        raise UsageError(f"{item.name}: the marker {mark.name}: {said}") from None


def _stage(name: Stage, until: Stage | None = None) -> tuple[Stage, Stage | None]:
    for given in (name, until or name):
        if given not in STAGES:
            raise ValueError(f"no stage {given!r}; {userfile.suggest(str(given), STAGES)}")
    if until and rank(until) <= rank(name):
        raise ValueError(f"{until} does not come after {name}")
    return name, until


def _overlap(wave: str = "", long: bool = False) -> tuple[str, bool]:
    return str(wave), bool(long)


def _needs(
    *features: str, since: object = None, before: object = None, of: str = "", why: str = ""
) -> tuple[tuple[str, ...], tuple[int, ...], tuple[int, ...], str, str]:
    for feature in features:
        if feature not in _LACKING:
            raise ValueError(f"no feature {feature!r}; {userfile.suggest(feature, _LACKING)}")
    if of and of not in _COMPONENTS:
        raise ValueError(f"no component {of!r}; {userfile.suggest(str(of), _COMPONENTS)}")
    return features, _release(since), _release(before), of, why


def _release(given: object) -> tuple[int, ...]:
    if given is None:
        return ()
    written = ".".join(map(str, given)) if isinstance(given, tuple) else given
    # Not a float: 1.30 would be 1.3.
    if not (isinstance(written, str) and re.fullmatch(r"v?1(\.\d+){1,2}", written)):
        raise ValueError(f'{given!r} is not a version such as (1, 30) or "1.30"')
    return tuple(map(int, written.removeprefix("v").split(".")))
