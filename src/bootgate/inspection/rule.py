"""What a rule is made of. Each module of `rules` adds its findings and rules to the catalog."""

import functools
import re
from collections.abc import Callable, Iterable, Set
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypeVar, cast, get_args

from bootgate.report.finding import Finding

if TYPE_CHECKING:
    from bootgate.inspection.diagnosis.case import Case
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
_LONGEST = 600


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
    due: Callable[["Case", "Snapshot"], object] = lambda *_: True, **options: Any
) -> Callable[[_OfNode], _OfNode]:
    """As `rule`, for one that is applied to each node on which it is `due`."""

    def add(apply: _OfNode) -> _OfNode:
        @rule(**options)
        @functools.wraps(apply)
        def to_each(case: "Case") -> Iterable["Observation"]:
            return (seen for host in case.hosts if due(case, host) for seen in apply(case, host))

        return apply

    return add


class Observation:
    """What one rule saw, before it is weighed against what the others saw."""

    def __init__(
        self,
        # A cause is wrong in itself. A symptom is wrong, and may have its cause elsewhere. A
        # suspect is only odd, and counts if it explains a symptom that nothing else does.
        role: Literal["cause", "symptom", "suspect"],
        id_: str,
        node: object,
        summary: str,
        *evidence: str,
        layer: Layer | None = None,
        permanent: bool = False,
        # Ids that follow from it, whatever their layer or role; and words that those must hold.
        explains: tuple[str, ...] = (),
        mentioning: str = "",
        # It stands apart, and explains nothing but `explains`.
        aside: bool = False,
        # It answers to the very failure that is being examined, so it outranks a mere symptom.
        fits: bool = False,
        # Other nodes that are involved, such as the far end of a connection.
        peers: Set[str] = frozenset(),
    ) -> None:
        self.role, self.id, self.node = role, id_, str(node) if node else None
        self.summary, self.evidence = summary, list(dict.fromkeys(filter(None, evidence)))
        self.layer, self.permanent = layer or CATALOG[id_].layer, permanent
        self.explains, self.mentioning, self.peers = explains, mentioning, peers
        self.aside, self.fits = aside or fits, fits

    @property
    def text(self) -> str:
        return "\n".join((self.summary, *self.evidence))

    def finding(self, consequence_of: str | None = None) -> Finding:
        return Finding(
            id=self.id,
            node=self.node,
            summary=_shorten(self.summary),
            evidence=[_shorten(line) for line in self.evidence],
            fix=CATALOG[self.id].fix,
            layer=self.layer,
            consequence_of=consequence_of,
            permanent=self.permanent,
            aside=self.aside,
            symptom=self.role == "symptom",
        )


cause = functools.partial(Observation, "cause")
symptom = functools.partial(Observation, "symptom")
suspect = functools.partial(Observation, "suspect")


def _shorten(text: str) -> str:
    text = " ".join(text.split())
    return text if len(text) <= _LONGEST else f"{text[:250]} [...] {text[-340:]}"
