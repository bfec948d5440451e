"""What is to start each unit and job that the image switches on."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from bootgate.cluster import cron
from bootgate.inspection.behaviour import survey
from bootgate.inspection.subject import Reading, Subject, Target, as_stored, once, rows
from bootgate.inspection.subjects import units
from bootgate.inspection.subjects.boot import Boot
from bootgate.inspection.subjects.units import Unit

# A link that dpkg's helper has made stays when its package is removed.
_LINKS = """for link in /etc/systemd/system/*.wants/* /etc/systemd/system/*.requires/* \
    /usr/lib/systemd/system/multi-user.target.wants/* /usr/lib/systemd/system/timers.target.wants/*
do
    if [ -e "/var/lib/systemd/deb-systemd-helper-enabled/${link#*/system/}" ]; then
        echo "package $link"
    elif [ -L "$link" ]; then echo "link $link"
    elif [ -e "$link" ]; then echo "copy $link"; fi
done"""
_UNIT = re.compile(r"[^@]+(@.+)?\.(service|timer|path|socket|target)")
_SHOW = """systemctl show --property=Id,LoadState,ActiveState,SubState,UnitFileState,FragmentPath,\
DropInPaths,Triggers,TriggeredBy,Wants,WantedBy,RequiredBy,Requires,Requisite,BindsTo,OnFailure,\
RemainAfterExit,StopWhenUnneeded,ConditionResult,ConditionTimestampMonotonic,Job,Paths,\
InactiveExitTimestampMonotonic,LastTriggerUSecMonotonic,TimersMonotonic,TimersCalendar,ExecStart,\
ExecCondition,RootDirectory,RootImage,ExecSearchPath -- "$@"
"""
_DAEMONS = [f"{name}.service" for name in units.DAEMONS]
# What each path is, as letters of test(1). For one that is missing, what lies beside the first
# part of it that is.
_PATHS = """for path; do
    kind=; for test in e f d x; do [ -$test "$path" ] && kind=$kind$test; done
    beside=; above=$path
    if [ -z "$kind" ]; then
        until [ -e "${above%/*}/" ]; do above=${above%/*}; done
        beside=$(ls -A "${above%/*}/" | head -n 2000 | tr '\\n' /)
    fi
    printf '%s\\t%s\\t%s\\n' "$kind" "${above##*/}" "$beside"
done"""
_PROVISIONED = "ls -d /etc/cloud/cloud.cfg /etc/waagent.conf /usr/share/flatcar /sysroot 2>&-; true"
_ROTATED = 'for file in /etc/logrotate.d/*; do [ ! -s "$file" ] || echo "$file"; done'
# In this mode it changes nothing. A log that it skips is given with the file that has its pattern.
_LOGROTATE = """PATH=${IMAGE_PATH:-$PATH} command -v logrotate >/dev/null || exit 0
echo installed; LC_ALL=C logrotate --debug /etc/logrotate.conf 2>&1 | while read -r line; do
    case $line in
        'rotating pattern: '*) pattern=${line#*: }; pattern=${pattern%% *} ;;
        error:?skipping*) echo "$line in $(grep -lsF -- "$pattern" /etc/logrotate.d/* | xargs)" ;;
        error:* | Ignoring* | including*) echo "$line" ;;
    esac
done"""


class Link(NamedTuple):
    # "link"; "copy" for a file in a link's place; or "package" for one that a package has made.
    kind: str
    path: str

    @property
    def unit(self) -> str:
        return self.path.rpartition("/")[2]

    @property
    def wanted_by(self) -> str:
        return self.path.split("/")[-2].rpartition(".")[0]


class Place(NamedTuple):
    # Those of "efdx" for which test(1) is true.
    kind: str
    # If it does not exist: the first part of it that does not, and the names beside that.
    missing: str
    beside: list[str]


class CronJob(NamedTuple):
    name: str
    file: str
    flaw: str
    runs_logrotate: bool


@once
def _links(target: Target) -> list[Link]:
    every = (Link(*row) for row in rows(target.output(_LINKS), 2))
    return [link for link in every if _UNIT.fullmatch(link.unit) and not _is_systemds(link.unit)]


@once
def _units(target: Target) -> dict[str, Unit]:
    """The enabled ones, those that they are enabled for, and those that they start or need."""
    found: dict[str, Unit] = {}
    due = {*_DAEMONS, "logrotate.timer"}
    due |= {*(name for link in _links(target) for name in (link.unit, link.wanted_by))}
    while names := sorted(filter(_UNIT.fullmatch, due - {*found})):
        shown = target.output(_SHOW, *names, kilobytes=2048).strip().split("\n\n")
        for name, block in zip(names, shown, strict=True):
            (unit,) = units.parse(block).values()
            # The commands' arguments are free text, and are not kept.
            unit["RunsLogrotate"] = "yes" * ("logrotate" in unit.get("ExecStart", ""))
            for key in ("ExecStart", "ExecCondition"):
                unit[key] = " ".join(re.findall(r"\{ path=(\S+) ;", unit.get(key, "")))
            found[name] = unit
            if not (name.endswith(".target") or _is_systemds(name)):
                due |= {*units.needs(unit), *named(unit, "Triggers"), *named(unit, "OnFailure")}
                due |= {*named(unit, "Wants")}
    return found


@once
def _cron_jobs(target: Target) -> list[CronJob]:
    return [
        CronJob(job.name, job.file, job.flaw, "logrotate" in job.command)
        for job in cron.jobs(target.run)
    ]


@once
def _own(target: Target) -> list[str]:
    """The files and links that no package has brought, nor a generator or the harness."""
    paths = {path for unit in _units(target).values() for path in files_of(unit)}
    paths |= {link.path for link in _links(target) if link.kind != "package"}
    paths |= {job.file for job in _cron_jobs(target)} | {*target.read(Triggers.rotated).split("\n")}
    paths = {path for path in paths if re.match(r"/(?!run/|dev/)", path)}
    # dpkg knows a file by the path that its package has, which may lead through the link /lib.
    bare = {path: path.removeprefix("/usr") for path in paths}
    in_lib = [each for each in bare.values() if each.startswith("/lib/")]
    asked = {*paths, *in_lib, *(f"/usr{each}" for each in in_lib)}
    owned = {path.removeprefix("/usr") for path in survey.owners(target, sorted(asked))}
    if not owned:
        # With no package manager, only the place of a unit can tell.
        return sorted(path for path in paths if path.startswith("/etc/systemd/"))
    return sorted(path for path in paths if bare[path] not in owned)


@once
def _conditions(target: Target) -> dict[str, list[str]]:
    """By unit, those that the image's own files have put in force."""
    own = {*_own(target)}
    files = {name: files_of(unit) for name, unit in _units(target).items()}
    files = {name: paths for name, paths in files.items() if own & {*paths}}
    texts = target.files(
        """for file; do heading "$file"
        sed -n '/^ *\\[Unit]/,/^ *\\[[^U]/{/^ *Condition/p}' "$file"; done; true""",
        *{path for paths in files.values() for path in paths},
    )
    found: dict[str, list[str]] = {}
    for name, paths in files.items():
        for path in paths:
            for key, value in re.findall(r"(\w+)[ \t]*=[ \t]*(.*\S|)", texts.get(path, "")):
                kept = found.get(name, []) if value else []
                found[name] = [*kept, f"{key}={value}"] if value and path in own else kept
    return found


def _places(target: Target) -> dict[str, Place]:
    own = {*_own(target)}
    paths = {
        line.partition("=")[2].lstrip("|! ") for x in _conditions(target).values() for line in x
    }
    for unit in _units(target).values():
        if own & {*files_of(unit)}:
            paths |= {*programs(unit), *(path for path, _ in watched(unit))}
    asked = sorted(path for path in paths if path.startswith("/") and "%" not in path)
    lines = target.output(_PATHS, *asked, kilobytes=2048).splitlines() if asked else []
    split = (line.split("\t", 2) for line in lines)
    return {
        path: Place(kind, missing, beside.split("/"))
        for path, (kind, missing, beside) in zip(asked, split, strict=True)
    }


def _is_systemds(unit: str) -> bool:
    """They are many, and it takes time to look at them."""
    return unit.startswith(("systemd-", "getty"))


def named(unit: Unit, key: str) -> list[str]:
    return units.needs({"Requires": unit.get(key, "")})


def files_of(unit: Unit) -> list[str]:
    return f"{unit.get('FragmentPath', '')} {unit.get('DropInPaths', '')}".split()


def programs(unit: Unit) -> Iterable[str]:
    """As far as they are in the node's own root."""
    elsewhere = unit.get("RootDirectory") or unit.get("RootImage")
    return [] if elsewhere else f"{unit['ExecCondition']} {unit['ExecStart']}".split()


def watched(unit: Unit) -> list[tuple[str, str]]:
    """Each path of a path unit, and the setting that names it."""
    return re.findall(r"(/.*?) \((\w+)\)", unit.get("Paths", ""))


class Triggers(Subject):
    links = Reading("links.json", _links, as_stored(list[Link]))
    units = Reading("enabled-units.json", _units, as_stored(dict[str, Unit]))
    own = Reading("own-files.json", _own, as_stored(set[str]))
    conditions = Reading("conditions.json", _conditions, as_stored(dict[str, list[str]]))
    places = Reading("places.json", _places, as_stored(dict[str, Place]))
    cron_jobs = Reading("cron.json", _cron_jobs, as_stored(list[CronJob]))
    # The files of logrotate, and what it says of them; nothing if it is not installed.
    rotated = Reading("logrotate-files.txt", _ROTATED, str.splitlines)
    logrotate = Reading("logrotate.txt", _LOGROTATE, str.splitlines)
    # It has an agent that writes files as a machine first boots.
    is_provisioned = Reading("provisioners.txt", _PROVISIONED, bool)
    complaints = Boot.complaints
    IN_BUNDLES = False
