"""The user's add-ons. Their logs are in no bundle, so the failure brings its cause along."""

from collections.abc import Iterator

from bootgate.inspection.case import Case
from bootgate.inspection.observation import Observation, cause


def unmet_needs(case: Case) -> Iterator[Observation]:
    failure = case.failure
    if case.wanted("addon") and failure.seen:
        summary = f"the add-on {failure.units[0]} fails: {failure.seen}"
        yield cause("addon-need-unmet", next(iter(failure.nodes), None), summary, fits=True)


RULES = (unmet_needs,)
