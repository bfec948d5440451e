"""A rollout as pytest sees it: one test for each step, which `RolloutRun` supplies."""

from collections.abc import Callable

import pytest


@pytest.mark.disruptive
@pytest.mark.usefixtures("cluster")
def test_step(step: Callable[[], None]) -> None:
    step()
