"""pytest only warns of an exception in a thread, so a check that failed there would pass."""

import re
import warnings
from pathlib import Path

import pytest

from bootgate.core import converge
from bootgate.core.errors import HostError
from bootgate.runner.run import Run


class ThreadFailures:
    def __init__(self, run: Run) -> None:
        self._run = run
        # A library's own thread may die of a fault that a test has made, so only these count.
        self._checks = {converge.__file__}

    def pytest_itemcollected(self, item: pytest.Item) -> None:
        self._checks.add(str(item.path))

    def pytest_warning_recorded(self, warning_message: warnings.WarningMessage) -> None:
        if warning_message.category is not pytest.PytestUnhandledThreadExceptionWarning:
            return
        places = re.findall(r'File "(.*)", line (\d+)', str(warning_message.message))
        own = [f"{Path(file).name}:{line}" for file, line in places if file in self._checks]
        if own and self._run.begun:
            why = f"a test's thread failed unseen at {own[0]}"
            self._run.problems.broke(HostError(f"{why}; use `each`, which passes that on"))
