"""bootgate.yaml: the options that a repository gives every call."""

import os
from pathlib import Path
from typing import Annotated

from pydantic import BeforeValidator

from bootgate.config import profile, userfile
from bootgate.config.profile import values
from bootgate.config.profile.fields import ONE_OR_MORE, from_folder
from bootgate.core.errors import UsageError

FILE = Path("bootgate.yaml")
# Each has all the scenarios of the one before it.
SUITES = ("smoke", "default", "full")
# Names the file, as --config does.
VARIABLE = "BOOTGATE_CONFIG"
# For a bootgate that another starts, and gives all its options.
IGNORED = {VARIABLE: os.devnull}
# Stands in until the first promotion. A baseline that is missing or empty is a mistake.
NO_BASELINE = '{"baseline": "none until the first `bootgate promote`"}\n'


def usual_file() -> Path | None:
    """The one in the working directory, if there is one."""
    if os.path.lexists(FILE):
        return FILE
    if (misnamed := FILE.with_suffix(".yml")).exists():
        raise UsageError(f"{misnamed} would be ignored; call it {FILE}")
    return None


def is_no_baseline(file: Path) -> bool:
    small = file.is_file() and file.stat().st_size < 8 * len(NO_BASELINE)
    return small and userfile.read_text(file).strip() == NO_BASELINE.strip()


def _path(given: str, base: Path) -> str:
    """From the working directory, so that reports and messages fit any checkout."""
    if not given:
        raise ValueError("it is empty")
    place = Path(os.path.normpath(values.located(given.replace("\\", "/"), base)))
    return str(place.relative_to(Path.cwd()) if place.is_relative_to(Path.cwd()) else place)


def _profile(given: str, base: Path) -> str:
    return profile.origin_of(given, Path(_path(given, base)))


def _baseline(given: str, base: Path) -> str:
    file = _path(given, base)
    is_report = given.lower().endswith(".json") or Path(file).is_dir()
    return file if is_report else values.image(given, base)


ProfileName = Annotated[str, from_folder(_profile)]
_Path = Annotated[str, from_folder(_path)]


class Project(userfile.SettingsFile):
    NEVER_BLANK = ("baseline",)

    profile: ProfileName | None = None
    suite: Annotated[str, BeforeValidator(values.one_of(*SUITES))] | None = None
    tests: Annotated[tuple[_Path, ...], ONE_OR_MORE] = ()
    baseline: Annotated[str, from_folder(_baseline)] | None = None
    waivers: _Path | None = None
