"""What may ship although it would block: accepted changes, and known problems until a last day."""

import fnmatch
import re
from collections.abc import Sequence
from datetime import date, datetime, timezone
from pathlib import Path
from typing import Annotated, Any, NamedTuple, get_args

import yaml
from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from bootgate.config import userfile
from bootgate.config.profile import values
from bootgate.gate import own_tests
from bootgate.gate.model import ABSENT, Kind, Regression, Waived
from bootgate.report.model import WHOLE_RUN, Setting

_VALUES = ("from", "to")
_BOOLEANS = {"yes": "true", "on": "true", "no": "false", "off": "false"}
_BOOLEANS |= {"true": "true", "false": "false"}
# The kubelet leaves out a setting that has its zero value.
_OMITS_ZERO, _ZERO = re.compile(r"kubelet\.(?!featureGates)"), {ABSENT, "false", "0", "0s"}
Entry = dict[str, str | date]


def parse_day(given: Any) -> date:
    match = re.fullmatch(r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)", str(given).strip())
    if not match:
        raise ValueError(f"{given!r} is not a date with the year first, such as 2027-01-31")
    return date(*map(int, match.groups()))


class Waiver(userfile.SettingsFile):
    NEVER_BLANK = ("kind", "profile", "kubernetes")

    name: Annotated[str, Field(min_length=1)]
    reason: Annotated[str, Field(min_length=1)]
    expires: Annotated[date, BeforeValidator(parse_day)] | None = None
    from_: str | None = None
    to: str | None = None
    kind: Annotated[Kind, BeforeValidator(values.one_of(*get_args(Kind)))] | None = None
    profile: str = "*"
    kubernetes: Annotated[str, AfterValidator(values.kubernetes_version)] | None = None

    @model_validator(mode="before")
    @classmethod
    def _null_is_absent(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        nulls = (key for key in given if given[key] is None and userfile.fold(key) in _VALUES)
        return given | dict.fromkeys(nulls, ABSENT)

    @model_validator(mode="after")
    def _check_values(self) -> "Waiver":
        if (self.from_ is None) != (self.to is None):
            lacking = "to" if self.to is None else "from"
            raise userfile.Refusal("a change needs both `from` and `to`", lacking)
        if self.to is None and not self.expires:
            raise userfile.Refusal("this key is required, unless there are from and to", "expires")
        if self.to is not None and self.kind not in (None, "behaviour"):
            raise userfile.Refusal("`from` and `to` are only for a behaviour", "kind")
        return self

    def has_expired(self, day: date) -> bool:
        return bool(self.expires and self.expires < day)

    @property
    def expiry_note(self) -> str:
        return f"The waiver for {self.name} expired on {self.expires}."

    def applies_to(self, setting: Setting) -> bool:
        in_version = not self.kubernetes or setting.is_kubernetes(self.kubernetes)
        return in_version and matches(self.profile, setting.profile)

    def covers(self, found: Regression) -> bool:
        if found.kind != "behaviour":
            return self.to is None and self.names(found)
        return self.starts_from(found) and _is_value(self.to, found.values[1], found.name)

    def starts_from(self, change: Regression) -> bool:
        return self.names(change) and _is_value(self.from_, change.values[0], change.name)

    def names(self, found: Regression) -> bool:
        if found.name == WHOLE_RUN or self.kind not in (None, found.kind):
            return False
        pattern = own_tests.renamed(self.name, found.name)
        return matches(self.name, found.label) or matches(pattern, found.name)


class Applied(NamedTuple):
    blocking: list[Regression]
    waived: list[Waived]
    # On the waivers that had no effect.
    notes: list[str]
    # The changes that block although a waiver with no `from` and `to` names them, with it.
    outdated: list[tuple[Regression, Waiver]]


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
) -> Applied:
    relevant = [waiver for waiver in waivers if waiver.applies_to(setting)]
    valid = [waiver for waiver in relevant if not waiver.has_expired(day)]
    result = Applied([], [], [], [])
    for each in found:
        if waiver := next((waiver for waiver in valid if waiver.covers(each)), None):
            until = str(waiver.expires or "")
            result.waived.append(Waived(**dict(each), reason=waiver.reason, expires=until))
            continue
        result.blocking.append(each)
        result.outdated.extend([(each, w) for w in valid if w.to is None and w.names(each)][:1])
    for waiver in relevant:
        if waiver.has_expired(day):
            result.notes.append(waiver.expiry_note)
        elif any(waiver is outdated for _, outdated in result.outdated):
            result.notes.append(
                f"The waiver for {waiver.name} has no `from` and `to`, so it accepts no change."
            )
        elif not any(map(waiver.covers, found)):
            is_change = waiver.to is not None and any(map(waiver.names, found))
            only = f": it accepts only {waiver.from_} → {waiver.to}" * is_change
            result.notes.append(f"The waiver for {waiver.name} matched nothing{only}.")
    return result


def entry(found: Regression, reason: str, expires: date | None, profile: str = "") -> Entry:
    """The keys of a waiver that covers this and nothing else."""
    values = dict(zip(_VALUES, map(_spaced, found.values), strict=True))
    keys: Entry = {"name": _spaced(found.label).replace("*", r"\*"), "kind": found.kind}
    keys |= (values if found.kind == "behaviour" else {}) | {"reason": reason}
    return keys | {k: v for k, v in (("expires", expires), ("profile", profile)) if v}


def as_yaml(entries: Sequence[Entry], *, flow: bool = False) -> str:
    """The items of a list. With `flow`, each is on one line."""
    # One by one, or a date that they share would be written as an alias.
    return "".join(
        yaml.safe_dump(
            [item],
            sort_keys=False,
            allow_unicode=True,
            width=1 << 30,
            default_flow_style=None if flow else False,
        )
        for item in entries
    )


def _spaced(words: str) -> str:
    return " ".join(words.split())


def _is_value(given: str | None, value: str, name: str) -> bool:
    """Whatever an editor or a YAML tool has made of its spelling."""
    if given is None:
        return False
    both = {_BOOLEANS.get(each.lower(), each) for each in (_spaced(given), _spaced(value))}
    return len(both) == 1 or bool(_OMITS_ZERO.match(name) and both <= _ZERO)


def matches(pattern: str, name: str) -> bool:
    """Brackets are part of test ids, so `*` is the only wildcard. A backslash makes it none."""
    pattern = re.sub(r"[\[?]", r"[\g<0>]", _spaced(pattern).lower()).replace(r"\*", "[*]")
    return fnmatch.fnmatchcase(_spaced(name).lower(), pattern)
