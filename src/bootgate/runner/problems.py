"""What a run holds against a pass, and whose fault each thing is."""

from bootgate.core import interrupts
from bootgate.core.errors import Explained, HostError
from bootgate.inspection.live.session import LiveDiagnosis
from bootgate.runner import host_faults, verdict
from bootgate.runner.cluster_manager import ClusterManager
from bootgate.runner.results import message


class Problems:
    def __init__(self, manager: ClusterManager, diagnosis: LiveDiagnosis) -> None:
        self._manager, self._diagnosis = manager, diagnosis
        # Each in words, with who is to blame. Tests that fail for one failed boot share one.
        self._found: dict[str, verdict.Blame] = {}

    def all(self) -> list[tuple[verdict.Blame, str]]:
        return [(blame, why) for why, blame in self._found.items()]

    def __contains__(self, why: str) -> bool:
        return why in self._found

    def add(self, blame: verdict.Blame, why: str) -> None:
        self._found[why] = blame

    def broke(self, error: BaseException) -> None:
        """For what goes wrong outside any test."""
        self.add(verdict.blame(error), message(error, None))
        self._diagnosis.note_boot(error)

    def add_checks(self) -> None:
        try:
            self._diagnosis.finish_checks()
        except HostError as error:
            self.broke(error)
        for check in self._diagnosis.failed_checks():
            self.add("cluster", f"{check.id} failed: {check.message}")

    def rule_out_the_host(self) -> None:
        """Before the image is blamed."""
        if interrupts.signalled():
            return
        cluster, failures = self._manager.cluster, "\n".join(self._found)
        try:
            if {*self._found.values()} - {"load"} != {"cluster"}:
                host_faults.explain(cluster, failures)
                return
            host_faults.rule_out(cluster, failures, self._diagnosis.findings)
        except HostError as error:
            # The verdict gives the first of the host's faults, and this is the cause of the others.
            self._found = {str(error): "host", **self._found}
            return
        if cluster and self._manager.failure and not self._diagnosis.explains:
            failure, stage = self._manager.failure
            unexplained = verdict.blame(failure) == "cluster" and not isinstance(failure, Explained)
            if unexplained and self._manager.host_is_in_doubt(stage):
                doubt = "nothing shows that a good image boots on this host"
                self.broke(HostError(f"bootstrap failed, and {doubt}: {failure}"))
