"""What ends a run that was told to fail fast."""

from collections.abc import Sequence

from bootgate.report.behaviour import Behaviour
from bootgate.report.model import Setting


class Judge:
    """Any failure does. The gate has its own judge, which knows the waivers and the baseline."""

    def ends_at(self, test_id: str, setting: Setting, units: Sequence[str] = ()) -> bool:
        return True

    def objection(self, behaviour: Behaviour, setting: Setting) -> str:
        return ""
