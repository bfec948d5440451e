"""Pure functions from a bundle to findings. Nothing here touches a live cluster."""

from bootgate.evidence.bundle import Bundle
from bootgate.finding import Finding


def diagnose(bundle: Bundle) -> list[Finding]:
    return []
