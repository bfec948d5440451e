"""The units that the image starts, and what their files tell them to do."""

import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from typing import TypedDict

from bootgate.inspection.behaviour import secrecy, survey
from bootgate.inspection.subject import (
    Reading,
    Subject,
    Target,
    as_dict,
    once,
    pairs,
)
from bootgate.inspection.subjects import daemons
from bootgate.report.behaviour import Area
from bootgate.report.digest import digest

DAEMONS = ("kubelet.service", "containerd.service")
# What the boot asks for and what that triggers, whether or not it happens to run now.
_WANTED = r"""
real() { grep -E '[^@]\.(service|timer|socket|path|(auto)?mount|swap|slice)$' | sort -u; }
units=$({
    systemctl list-dependencies --all --plain --no-pager default.target kubelet.service
    systemctl list-unit-files --state=enabled --no-legend | cut -d ' ' -f 1
} | sed 's/.* //' | real)
triggered=$(systemctl show --value --property=Triggers -- $units | tr ' ' '\n' | real)
systemctl show --property=Id,LoadState,UnitFileState,FragmentPath,DropInPaths,Triggers \
    -- $units $triggered
"""
# These add up across a unit's files. Of the others, the last one counts.
_COMMANDS = re.compile(r"Exec(Start|Stop|Reload|Condition).*")
_LISTS = re.compile(
    r"Unit\.(After|Before|Wants|Requi|BindsTo|PartOf|Conflicts|Upholds|On|Condition|Assert).*"
    r"|Environment.*|Listen.*|On[A-Z].*|.*(Paths|Filter|Capabilit.*|Families|Allow|Deny|Groups)"
    r"|Delegate|Path[A-Z].*|.*Credential.*|Standard\w+(Text|Data)"
)
_FREE_TEXT = re.compile(r".*Credential.*|Standard\w+(Text|Data)|What|Options|LogExtraFields")
_NO_SETTING = re.compile(r"Install\..*|Unit\.(Description|Documentation)|(.*\.)?X-.*")
_OWN_SECTIONS = ("Service", "Timer", "Socket", "Path", "Mount", "Automount", "Swap", "Slice")
_WORD = re.compile(r"""(?:"[^"]*"|'[^']*'|\S)+""")
_ASSIGNMENT = re.compile(r"""(?m)^(?:export )?([A-Za-z_]\w*) ?= ?("[^"]*"|'[^']*'|[^=\n].*|$)""")


class Service(TypedDict):
    masked: bool
    # It was switched on, and is not only a part of the system.
    enabled: bool
    # Its unit file, drop-ins and environment files.
    files: list[str]
    settings: dict[str, list[str]]
    variables: dict[str, str]


@once
def read(target: Target) -> dict[str, Service]:
    units = [pairs(block) for block in target.output(_WANTED).split("\n\n")]
    enabled = [unit for unit in units if unit["UnitFileState"] == "enabled"]
    switched_on = {n for unit in enabled for n in (unit["Id"], *unit.get("Triggers", "").split())}
    paths = _files_of(target, units)
    texts = survey.texts(target, (_literal(path) for each in paths.values() for path in each))
    found = {}
    for unit in units:
        name, masked = unit["Id"], unit["LoadState"] == "masked"
        settings = _merged(texts[path]["text"] for path in paths[name] if path in texts)
        if settings or (masked and paths[name]):
            found[name] = Service(
                masked=masked,
                enabled=name in switched_on or name in DAEMONS,
                files=paths[name],
                settings=settings,
                variables={},
            )
    named = {
        name: [path.lstrip("-") for path in each["settings"].pop("EnvironmentFile", [])]
        for name, each in found.items()
    }
    texts = survey.texts(target, (path for each in named.values() for path in each))
    for name, service in found.items():
        service["files"] += named[name]
        words = _WORD.findall(" ".join(service["settings"].pop("Environment", [])))
        given = [word.strip("\"'") for word in words]
        for path, file in texts.items():
            if not path.startswith("/run/") and any(fnmatchcase(path, x) for x in named[name]):
                text = "\n".join(survey.lines(file["text"]))
                # A boot may have written it, with the node's own values.
                if path.startswith("/var/"):
                    text = _ASSIGNMENT.sub(lambda each: f"{each[1]}={each[2] and 'set'}", text)
                given.append(text)
        assigned = (each for text in given for each in _ASSIGNMENT.findall(text))
        service["variables"] = {variable: value.strip("\"'") for variable, value in assigned}
    return found


class Services(Subject):
    all: Reading[dict[str, Service]] = Reading("services.json", read, as_dict)
    IN_BUNDLES = False

    def files_of(self, unit: str) -> list[str]:
        return self.all[unit]["files"] if unit in self.all else []

    @property
    def area(self) -> Area:
        area = Area()
        for unit, service in self.all.items():
            area.sources[f"{unit}*"] = [unit]
            if service["masked"]:
                area.values[unit] = "masked"
            area.values |= {f"{unit}.{key}": value for key, value in _values(unit, service)}
        return area


def commands(service: Service) -> list[str]:
    settings = service["settings"]
    return [line for key in settings if _COMMANDS.fullmatch(key) for line in settings[key]]


def _values(unit: str, service: Service) -> Iterator[tuple[str, str]]:
    for key, given in service["settings"].items():
        name = f"{unit}.{key}"
        if unit in DAEMONS and key in daemons.PROPERTIES:
            continue
        if key == "ExecStart" and unit in DAEMONS:
            # Their flags are read from the running process.
            yield key, secrecy.shown(name, [line.split()[0] for line in given])
        elif _COMMANDS.fullmatch(key):
            programs = secrecy.shown(name, [line.split()[0] for line in given])
            has_more = any(" " in line for line in given)
            yield key, f"{programs} {digest(name, str(given))}" if has_more else programs
        elif key.startswith("Unit.") and _LISTS.fullmatch(key):
            yield key, secrecy.shown(name, sorted({*" ".join(given).split()}))
        else:
            yield key, secrecy.shown(name, given, plain=not _FREE_TEXT.fullmatch(key))
    flags = " ".join(service["settings"].get("ExecStart", [])) if unit in DAEMONS else ""
    for variable, value in service["variables"].items():
        if not re.search(rf"\$\{{?{re.escape(variable)}\b", flags) and value:
            yield f"Environment.{variable}", digest(variable, value)


def _files_of(target: Target, units: list[dict[str, str]]) -> dict[str, list[str]]:
    """Not systemd's own, which are its release's, nor what a generator or the harness wrote."""
    named = {
        u["Id"]: f"{u.get('FragmentPath', '')} {u.get('DropInPaths', '')}".split() for u in units
    }
    owners = survey.owners(target, [path for paths in named.values() for path in paths])
    systemds = {path for path, (name, _) in owners.items() if name.startswith(("systemd", "udev"))}
    return {
        unit: [p for p in paths if not (p in systemds or p.startswith("/run/") or "bootgate" in p)]
        for unit, paths in named.items()
    }


def _merged(texts: Iterator[str]) -> dict[str, list[str]]:
    settings: dict[str, list[str]] = {}
    for text in texts:
        section = ""
        for line in survey.lines(text):
            if opened := re.fullmatch(r"\[(.*)\]", line):
                section = "" if opened[1] in _OWN_SECTIONS else f"{opened[1]}."
            elif given := re.fullmatch(r"([\w-]+) ?= ?(.*)", line):
                key, value = section + given[1], given[2]
                adds_up = _COMMANDS.fullmatch(key) or _LISTS.fullmatch(key)
                earlier = settings.get(key, []) if adds_up else []
                settings[key] = [*earlier, value] if value else []
    return {key: given for key, given in settings.items() if given and not _NO_SETTING.match(key)}


def _literal(path: str) -> str:
    return re.sub(r"([\\*?\[])", r"\\\1", path)
