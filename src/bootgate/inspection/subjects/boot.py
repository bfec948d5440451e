"""How the boot went: the units that failed, that systemd gave up on, or that keep restarting."""

import difflib
import json
import re
from typing import NamedTuple

from bootgate.core import redact
from bootgate.inspection import logs
from bootgate.inspection.subject import (
    Folder,
    Reading,
    Subject,
    Target,
    as_dict,
    as_stored,
    once,
    pairs,
)
from bootgate.inspection.subjects import journal, units
from bootgate.inspection.subjects.machine import Machine
from bootgate.inspection.subjects.units import Unit
from bootgate.node import scripts

# systemd leaves these units inactive, and not failed.
_GIVEN_UP = """
journalctl --quiet --boot --output=json _PID=1 JOB_TYPE=start JOB_RESULT=dependency \
    JOB_RESULT=assert JOB_RESULT=timeout JOB_RESULT=unsupported
journalctl --quiet --boot --output=json _PID=1 PRIORITY=3 | grep 'break ordering cycle'; true
"""
_DETAILS = (
    "Id,ActiveState,SubState,Result,NRestarts,FragmentPath,UnitFileState,Requires,Requisite,"
    "BindsTo,InactiveExitTimestampMonotonic,User,DynamicUser,CapabilityBoundingSet,RootDirectory,"
    "AmbientCapabilities,PrivateDevices,ProtectKernelTunables,ProtectKernelModules,ProtectClock,"
    "Type,ExecMainPID,ExecStartEx,ExecStartPreEx"
)
# What a process logs just before it ends can reach the journal without the name of its unit.
_JOURNALS = f"""
for each; do
    unit=${{each% *}}; heading "$unit.log"
    {journal.JOURNAL} --lines=30 _SYSTEMD_UNIT="$unit" + UNIT="$unit" + _PID="${{each#* }}" \
        + SYSLOG_IDENTIFIER="${{unit%.service}}"
done
"""
_UNMET = """systemctl cat -- "$1" | grep '^Assert' | while read -r line; do
    systemd-analyze condition "$line" >/dev/null 2>&1 || echo "$line"
done"""
_ABSENT = 'for path; do [ -f "$path" ] && [ -x "$path" ] || echo "$path"; done'
_SIBLINGS = 'ls -d "${1%/*}"/* 2>&-; true'
# After its own words, systemd may quote a value.
_COMPLAINTS = r"""journalctl --boot --quiet --output=cat --priority=warning _PID=1 |
    sed -nE 's/^(\/[^ ]*: (Unknown|Assignment|Failed to parse).*[Ii]gnoring).*/\1./p' | sort -u"""
_INVALID = ("bad-setting", "error")
_MOST = 200
_OF_PODS = re.compile(r"kubepods|cri-containerd|-(pods|plugins)-.*\.mount$|^run-(containerd|netns)")


class Trouble(NamedTuple):
    # Some of its properties.
    unit: Unit
    # Why systemd never started it, such as "dependency", "assert" or "ordering cycle".
    given_up: str
    # What is wrong with it whatever the node runs in, such as a program that is not there.
    defects: list[str]
    # Its program starts as root, whatever its User= says.
    privileged: bool
    # Its Assert lines that do not hold.
    unmet: list[str]


def _given_up(target: Target, every: dict[str, Unit]) -> dict[str, str]:
    found = {name: "invalid file" for name, unit in every.items() if unit["LoadState"] in _INVALID}
    for entry in map(json.loads, target.run(_GIVEN_UP).stdout.splitlines()):
        cycle = re.search(r"Job (\S+)/start deleted", str(entry["MESSAGE"]))
        found[cycle[1] if cycle else entry.get("UNIT")] = entry.get("JOB_RESULT", "ordering cycle")
    # In a container the start of a device fails at once, before there is a journal to say so.
    if target.run("systemd-detect-virt --container", check=False).ok:
        needs = {
            name: units.needs(unit)
            for name, unit in every.items()
            if unit["ActiveState"] == "inactive"
        }
        stuck = [each for needed in needs.values() for each in needed if each.endswith(".device")]
        found |= dict.fromkeys(stuck, "unsupported")
        for each in stuck:
            stuck += [name for name in needs if each in needs[name] and name not in stuck]
        found = dict.fromkeys(stuck, "dependency") | found
    return found


@once
def _troubles(target: Target) -> dict[str, Trouble]:
    every = units.every(target)
    given_up = _given_up(target, every)
    # Pods' mounts and scopes have no file, and are not the image's.
    names = [
        name
        for name, unit in every.items()
        if unit["FragmentPath"] and unit["Transient"] == "no"
        if unit["ActiveState"] == "failed"
        or unit["SubState"].startswith("auto-restart")
        or int(unit.get("NRestarts") or 0)
    ]
    names += [name for name in given_up if name and name not in names and not _OF_PODS.search(name)]
    script = f'systemctl show --property={_DETAILS} -- "$@"'
    found = {}
    for name, unit in units.parse(target.output(script, *names[:_MOST]) if names else "").items():
        # The commands' arguments are free text, and are not kept.
        commands = f"{unit.pop('ExecStartEx', '')} {unit.pop('ExecStartPreEx', '')}"
        programs = re.findall(r"\{ path=(/\S+) ; argv.*? ; flags=([\w -]*);", commands)
        needed = [
            path for path, how in programs if "ignore" not in how and not unit.get("RootDirectory")
        ]
        absent = target.run(_ABSENT, *needed).stdout.split() if needed else []
        never_ran = unit["InactiveExitTimestampMonotonic"] == "0"
        why = given_up.get(name, "") if never_ran else ""
        found[name] = Trouble(
            unit,
            why,
            [f"{path} is missing or not executable" for path in absent],
            any(re.search("privileged|no-setuid", how) for _, how in programs),
            target.run(_UNMET, name).stdout.splitlines() if why == "assert" else [],
        )
    return found


@once
def _journals(target: Target) -> dict[str, str]:
    ran = {name: each.unit for name, each in _troubles(target).items() if not each.given_up}
    if not ran:
        return {}
    # A program may repeat its environment in its error.
    variables = pairs(target.output(scripts.ENVIRONMENT, *ran))
    values = (each.strip("\"' ") for each in variables.values())
    known = [value for value in values if len(value) > 5 and value[0] != "/"]
    with_pids = (f"{name} {unit.get('ExecMainPID', 0)}" for name, unit in ran.items())
    found = target.files(_JOURNALS, *with_pids, kilobytes=1024).items()
    return {name: redact.text(journal.published(target, text), known) for name, text in found}


def _misspelt(target: Target) -> dict[str, str]:
    """A container lacks many sysctls. One that is a letter away from another exists nowhere."""
    found = {}
    for path in {*re.findall(r"/proc/sys/[\w/.-]*\w", "".join(_journals(target).values()))}:
        siblings = target.run(_SIBLINGS, path).stdout.split()
        names = [each.rpartition("/")[2] for each in siblings if path not in siblings]
        for close in difflib.get_close_matches(path.rpartition("/")[2], names, 1, 0.94):
            found[path] = close
    return found


class Boot(Subject):
    state = units.Units.state
    troubles = Reading("troubles.json", _troubles, as_stored(dict[str, Trouble]), costly=True)
    _logs = Folder("journal/failed", _journals, costly=True)
    # By the path that a unit in trouble has named, the name that was probably meant.
    misspelt_sysctls = Reading("misspelt-sysctls.json", _misspelt, as_dict, costly=True)
    # systemd's about units' files, each as `path:line: text`.
    complaints = Reading("journal/unit-files.log", _COMPLAINTS, str.splitlines, costly=True)
    NEEDS = (Machine,)

    @property
    def is_over(self) -> bool:
        return not "".join(self.state).startswith(("initializing", "starting"))

    def log(self, unit: str) -> list[logs.Line]:
        """The end of the journal of a unit in trouble."""
        return logs.journal(self._logs.get(f"/{unit}.log", ""))
