"""All findings and rules. Each module of `rules` adds its own, with `define` and `@rule()`."""

import functools
import re
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypeVar, cast, get_args

if TYPE_CHECKING:
    from bootgate.inspection.case import Case
    from bootgate.inspection.observation import Observation
    from bootgate.inspection.snapshot import Snapshot

Layer = Literal[
    "machine",
    "unit",
    "runtime",
    "kubelet",
    "static-pods",
    "api",
    "registration",
    "pod-cidr",
    "cni-config",
    "cni-plugins",
    "addresses",
    "routes",
    "firewall",
    "services",
    "dns",
    "policy",
    "unknown",
]
LAYERS: tuple[Layer, ...] = get_args(Layer)


class Kind(NamedTuple):
    layer: Layer
    # Within a layer, the lower is the more telling.
    rank: int
    meaning: str
    fix: str

    @property
    def position(self) -> tuple[int, int]:
        return LAYERS.index(self.layer), self.rank


class Rule(NamedTuple):
    apply: Callable[["Case"], Iterable["Observation"]]
    # It goes by `case.family`, and is applied once for each of the cluster's.
    each_family: bool
    # The node check that applies it before Kubernetes starts; and whether it applies only then.
    check: str
    only_before_boot: bool


# By id, in the order of their positions. An id never changes its meaning.
CATALOG: dict[str, Kind] = {}
RULES: list[Rule] = []
R = TypeVar("R", bound=Callable[["Case"], Iterable["Observation"]])
_OfNode = Callable[["Case", "Snapshot"], Iterable["Observation"]]


def define(findings: str) -> None:
    """Each reads `ID, LAYER RANK: What it means. Fix: What to do.`, in indented lines."""
    for entry in re.split(r"\n(?=\S)", findings.strip()):
        parts = re.fullmatch(r"([\w-]+), ([\w-]+) (\d+): (.+) Fix: (.+)", " ".join(entry.split()))
        if not parts or parts[1] in CATALOG or parts[2] not in LAYERS:
            raise ValueError(f"this is no new finding: {entry}")
        CATALOG[parts[1]] = Kind(cast(Layer, parts[2]), int(parts[3]), parts[4], parts[5])
    for id_ in sorted(CATALOG, key=lambda each: CATALOG[each].position):
        CATALOG[id_] = CATALOG.pop(id_)


def rule(
    *, each_family: bool = False, check: str = "", only_before_boot: bool = False
) -> Callable[[R], R]:
    def add(apply: R) -> R:
        RULES.append(Rule(apply, each_family, check, only_before_boot))
        return apply

    return add


def node_rule(
    due: Callable[["Case", "Snapshot"], bool] = lambda *_: True, **options: Any
) -> Callable[[_OfNode], _OfNode]:
    """As `rule`, for one that is applied to each node on which it is `due`."""

    def add(apply: _OfNode) -> _OfNode:
        @rule(**options)
        @functools.wraps(apply)
        def to_each(case: "Case") -> Iterable["Observation"]:
            return (seen for host in case.hosts if due(case, host) for seen in apply(case, host))

        return apply

    return add
