"""What one rule saw, before it is weighed against what the others saw."""

import functools
from collections.abc import Set
from typing import Literal

from bootgate.inspection.catalog import CATALOG, Layer
from bootgate.report.finding import Finding

_LONGEST = 600


class Observation:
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
