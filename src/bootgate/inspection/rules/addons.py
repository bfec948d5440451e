"""The user's add-ons. Their logs are in no bundle, so the failure brings its cause along."""

from collections.abc import Iterator

from bootgate.inspection.case import Case
from bootgate.inspection.catalog import define, rule
from bootgate.inspection.observation import Observation, cause

define("""
addon-need-unmet, machine 57: One of your add-ons fails for something that the node lacks.
    Fix: Give the image what the add-on needs, or change the add-on.
""")


@rule()
def unmet_needs(case: Case) -> Iterator[Observation]:
    failure = case.failure
    if case.wanted("addon") and failure.seen:
        yield cause("addon-need-unmet", next(iter(failure.nodes), None), failure.seen, fits=True)
