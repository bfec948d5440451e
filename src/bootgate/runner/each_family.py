"""A test marked `each_family` is one test for each IP family of the run's cluster."""

from contextlib import AbstractContextManager
from typing import cast

import pytest

from bootgate.cluster import record
from bootgate.config import profile
from bootgate.core import families
from bootgate.core.errors import BootgateError
from bootgate.core.families import Family
from bootgate.runner.settings import RunSettings

_PARAMETER = "ip_family"


def multiply(test: pytest.Metafunc, settings: RunSettings) -> None:
    if not test.definition.get_closest_marker("each_family"):
        return
    if _PARAMETER not in test.fixturenames:
        test.fixturenames.append(_PARAMETER)
    known = profile_of(settings)
    found = known.families if known else ("ipv4",)
    found = settings.canary.families if settings.canary else found
    # Over IPv4 a test has its plain id, so that reports of any two clusters compare.
    ids = [pytest.HIDDEN_PARAM if family == "ipv4" else family for family in found]
    test.parametrize(_PARAMETER, found, ids=ids)


def of(item: pytest.Item) -> Family | None:
    """None for a test that runs once, over the primary family."""
    if not (item.get_closest_marker("each_family") and isinstance(item, pytest.Function)):
        return None
    return cast(Family, item.callspec.params[_PARAMETER])


def chosen_for(item: pytest.Item) -> AbstractContextManager[None]:
    """Inside, the test's traffic goes over its family."""
    return families.over(of(item))


def profile_of(settings: RunSettings) -> profile.Profile | None:
    name = settings.name
    try:
        return record.load(name).profile if name else profile.load(settings.cluster.profile)
    except BootgateError:
        # The run itself refuses it, in words that a failed collection would bury.
        return None
