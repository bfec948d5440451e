"""What a run does about a failure: keep the evidence, and name the cause."""

import time
from pathlib import Path

from bootgate import diagnosis, events
from bootgate.cluster.model import Cluster
from bootgate.errors import BootgateError
from bootgate.evidence import bundle as bundles
from bootgate.finding import Finding
from bootgate.inquest.examine import examine
from bootgate.report import files

_MOST_BUNDLES = 5


class Inquest:
    def __init__(self, out: Path) -> None:
        self._out = out
        self._last = 0.0
        self.bundles: list[str] = []
        self.findings: list[Finding] = []

    def remove_earlier_bundles(self) -> None:
        files.remove(self._out, *(_name(number) for number in range(_MOST_BUNDLES)))

    def hold(self, cluster: Cluster, failure: str, failed_at: float) -> None:
        """Tests that fail together share one bundle."""
        if failed_at < self._last or len(self.bundles) == _MOST_BUNDLES:
            return
        name = _name(len(self.bundles))
        try:
            with events.span("step", "collect evidence"):
                bundle = examine(cluster, failure)
            self.findings += diagnosis.diagnose(bundle)
            bundles.save(bundle, self._out / name)
            self.bundles.append(name)
        except BootgateError as error:
            events.record("warning", f"the evidence was not kept: {error}")
        self._last = time.time()


def _name(index: int) -> str:
    return f"evidence-{index + 1}.tar.gz"
