"""Known problems that may ship, each with a reason and a last day."""

import fnmatch
import re
from collections.abc import Sequence
from datetime import date, datetime, timezone
from pathlib import Path
from typing import Annotated, Any, get_args

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from bootgate.config import userfile
from bootgate.config.profile import values
from bootgate.gate.model import WHOLE_RUN, Kind, Regression, Waived
from bootgate.report.model import Setting

_NARROWING = ("kind", "profile", "kubernetes")


def _day(given: Any) -> date:
    match = re.fullmatch(r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)", str(given).strip())
    if not match:
        raise ValueError(f"{given!r} is not a date with the year first, such as 2027-01-31")
    return date(*map(int, match.groups()))


class Waiver(userfile.SettingsFile):
    name: Annotated[str, Field(min_length=1)]
    reason: Annotated[str, Field(min_length=1)]
    expires: Annotated[date, BeforeValidator(_day)]
    kind: Annotated[Kind, BeforeValidator(values.one_of(*get_args(Kind)))] | None = None
    profile: str = "*"
    kubernetes: Annotated[str, AfterValidator(values.kubernetes_version)] | None = None

    @model_validator(mode="before")
    @classmethod
    def _refuse_blanks(cls, given: Any) -> Any:
        for key, value in given.items() if isinstance(given, dict) else ():
            if userfile.fold(key) in _NARROWING and not str(value or "").strip():
                raise userfile.Refusal("it is blank; give a value, or remove it to mean all", key)
        return given

    @property
    def expiry_note(self) -> str:
        return f"The waiver for {self.name} expired on {self.expires}."

    def applies_to(self, setting: Setting) -> bool:
        in_version = not self.kubernetes or setting.is_kubernetes(self.kubernetes)
        return in_version and _matches(self.profile, setting.profile)

    def covers(self, regression: Regression) -> bool:
        if regression.name == WHOLE_RUN or self.kind not in (None, regression.kind):
            return False
        return _matches(self.name, regression.name)


class _File(userfile.SettingsFile):
    waivers: tuple[Waiver, ...] = ()

    @model_validator(mode="before")
    @classmethod
    def _allow_bare_list(cls, given: Any) -> Any:
        return {"waivers": given} if isinstance(given, list) else given


def load(path: Path | None) -> tuple[Waiver, ...]:
    return userfile.read_settings(path, _File).waivers if path else ()


def today() -> date:
    return datetime.now(timezone.utc).date()


def apply(
    waivers: Sequence[Waiver], found: Sequence[Regression], setting: Setting, day: date
) -> tuple[list[Regression], list[Waived], list[str]]:
    """What still blocks, what is waived, and notes on the waivers that had no effect."""
    relevant = [waiver for waiver in waivers if waiver.applies_to(setting)]
    valid = [waiver for waiver in relevant if day <= waiver.expires]
    blocking, waived = [], []
    for regression in found:
        if waiver := next((each for each in valid if each.covers(regression)), None):
            waived.append(
                Waived(**dict(regression), reason=waiver.reason, expires=str(waiver.expires))
            )
        else:
            blocking.append(regression)
    notes = []
    for waiver in relevant:
        if day > waiver.expires:
            notes.append(waiver.expiry_note)
        elif not any(map(waiver.covers, found)):
            notes.append(f"The waiver for {waiver.name} matched nothing.")
    return blocking, waived, notes


def _matches(pattern: str, name: str) -> bool:
    # Brackets are part of test ids, so `*` is the only wildcard.
    return fnmatch.fnmatchcase(name.lower(), re.sub(r"[\[?]", r"[\g<0>]", pattern.lower()))
