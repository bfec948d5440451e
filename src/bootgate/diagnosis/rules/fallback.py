"""What to say of a failure that no rule explains."""

import re
from collections.abc import Iterator, Sequence

from bootgate.diagnosis.case import Case
from bootgate.diagnosis.lead import Lead, symptom
from bootgate.finding import UNKNOWN


def unexplained(case: Case, leads: Sequence[Lead]) -> Iterator[Lead]:
    about = case.about
    if not about.failure:
        return
    named = [h for h in case.hosts if re.search(rf"{re.escape(h.name)}(?![\w-])", about.failure)]
    held = dict.fromkeys(f"a test was holding a fault: {f.name} on {f.node}" for f in about.faults)
    said = [
        f"on {host}, {line}"
        for host in named or case.hosts
        for unit in ("kubelet", "containerd")
        for line in host.complaints(unit, 60)
    ]
    odd = [f"odd, on {x.node}: {x.summary}" for x in leads if x.role == "suspect" or held]
    node = named[0] if len(named) == 1 else None
    summary = "the cause is unknown: no layer is broken in a way that the evidence shows"
    yield symptom(UNKNOWN, node, summary, about.failure, *held, *odd[:3], *said[:4])
