"""What ends the candidate's run under --fail-fast."""

from collections.abc import Sequence

from bootgate.gate import waivers
from bootgate.gate.model import Regression
from bootgate.inspection import compare
from bootgate.report.behaviour import Behaviour
from bootgate.report.model import Setting
from bootgate.runner.fail_fast import Judge


class GateJudge(Judge):
    """The first failure or loss that the gate would block.

    Any other change lets the run go on, so that it need not be repeated once that is accepted.
    """

    def __init__(self, allowed: Sequence[waivers.Waiver], baseline: Behaviour) -> None:
        self._allowed, self._baseline = allowed, baseline

    def ends_at(self, test_id: str, setting: Setting, units: Sequence[str] = ()) -> bool:
        found = [Regression(kind="test", name=test_id, detail="", unit=u) for u in units or [""]]
        return bool(self._blocking(found, setting))

    def objection(self, behaviour: Behaviour, setting: Setting) -> str:
        changes = compare.differences(self._baseline, behaviour) if self._baseline else []
        # Of an area that cannot be read, the tests will say more.
        found = [Regression.of(e) for e in changes if e.status == "worse" and "." in e.name]
        blocking = self._blocking(found, setting)
        return f"{blocking[0].name} is worse than the baseline's" if blocking else ""

    def _blocking(self, found: Sequence[Regression], setting: Setting) -> list[Regression]:
        return waivers.apply(self._allowed, found, setting, waivers.today()).blocking
