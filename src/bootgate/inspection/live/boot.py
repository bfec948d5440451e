"""A disk that was never entered leaves no bundle. Its console stands in for one."""

from pathlib import Path

from bootgate.core import atomic, redact
from bootgate.inspection.observation import cause
from bootgate.machines.qemu.console import DoesNotBoot, Unentered
from bootgate.report import authorship
from bootgate.report.finding import Finding

CONSOLE = "console.log"


def examine(error: Unentered, out: Path | None) -> list[Finding]:
    summary, *evidence = (line.strip() for line in redact.text(str(error)).splitlines())
    if out:
        atomic.write_text(out / CONSOLE, authorship.stamped(redact.text(error.console)))
        evidence.append(f"the whole console is in {CONSOLE}")
    if not isinstance(error, DoesNotBoot):
        return []
    return [cause("disk-does-not-boot", None, summary, *evidence, permanent=True).finding()]
