"""Runs without a fault, against which those that only change behaviour are compared."""

from collections.abc import Sequence
from pathlib import Path

from bootgate.config.profile.options import ClusterOptions
from bootgate.core import events
from bootgate.core.errors import HostError
from bootgate.report import files
from bootgate.report.model import Report
from bootgate.runner import child
from selftest.prove import fault_options, scenarios
from selftest.prove.model import Boot, KnownFault


class Baselines:
    """One run, with the scenarios of them all, serves the `faults` that have the same cluster."""

    def __init__(self, faults: Sequence[KnownFault]) -> None:
        self._faults = [fault for fault in faults if fault.behaviour]
        self._reports: dict[str, Report] = {}

    def of(self, fault: KnownFault, options: ClusterOptions, folder: Path) -> Report:
        """The run's files go into the `folder` of the first fault that asks for it."""
        if (key := _cluster_of(fault)) not in self._reports:
            alike = (each for each in self._faults if _cluster_of(each) == key)
            tests = {scenarios.identify(name) for each in alike for name in each.catchers}
            self._reports[key] = _run(options, _without(fault), sorted(tests), folder)
        return self._reports[key]


def _without(fault: KnownFault) -> Boot:
    assert fault.boot
    return Boot(fault.boot.profile, disk=":" if fault.boot.disk else "")


def _cluster_of(fault: KnownFault) -> str:
    return repr((fault.profile, fault.kubernetes, _without(fault)))


def _run(options: ClusterOptions, boot: Boot, tests: Sequence[str], folder: Path) -> Report:
    out, log = folder / "baseline", folder / "baseline.log"
    options = fault_options.boot_options(options, boot, folder)
    with fault_options.on_its_disk(options, boot, folder) as options:
        arguments = [*options.argv(), "--suite=full", f"--out={out}", "--jobs=1", "--", *tests]
        with events.span("step", "bootgate run, without the fault"):
            code = child.logged(["run", *arguments], log)
    if code:
        raise HostError(f"the baseline did not pass: {log.read_text(errors='replace')[-600:]}")
    return files.read(out)
