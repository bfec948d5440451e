"""A test marked `each_addon` is one test for each add-on, whose name it takes as `addon_name`."""

import pytest

from bootgate.runner.each_family import profile_of
from bootgate.runner.settings import RunSettings

_PARAMETER = "addon_name"


def multiply(test: pytest.Metafunc, settings: RunSettings) -> None:
    if test.definition.get_closest_marker("each_addon"):
        profile = profile_of(settings)
        names = [addon.name for addon in profile.addons] if profile else []
        # For an empty list pytest would make a test that skips.
        test.parametrize(_PARAMETER, names or [""])


def is_void(item: pytest.Item) -> bool:
    """Whether it stands for the add-ons of a profile that has none."""
    return bool(item.get_closest_marker("each_addon")) and not item.callspec.params[_PARAMETER]  # type: ignore[attr-defined]
