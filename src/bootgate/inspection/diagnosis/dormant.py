"""What an image switches on and can never run, although nothing has failed.

A package's files are taken as their makers meant them: they are written for many kinds of machine,
and masking a part or taking away a mode bit is a usual way to switch them off.
"""

import re
from collections.abc import Iterator
from pathlib import PurePosixPath

from bootgate.cluster import cron, timed_jobs
from bootgate.inspection.diagnosis.unit_verdicts import is_a_slip
from bootgate.inspection.subjects import triggers
from bootgate.inspection.subjects.triggers import Triggers, files_of, named
from bootgate.inspection.subjects.units import DAEMONS, Unit, needs

_UNLOADED = {
    "not-found": "does not exist",
    "masked": "is masked",
    "bad-setting": "has a setting that systemd rejects",
    "error": "cannot be loaded",
}
_STARTS = ("Triggers", "OnFailure", "Wants")
_KINDS = (
    ".service",
    ".timer",
    ".path",
    ".socket",
    ".target",
    ".device",
    "mount",
    ".swap",
    ".slice",
)
# What test(1) must say of the path.
_PATH_TESTS = {
    **dict.fromkeys(("PathExists", "PathIsSymbolicLink", "PathIsReadWrite"), "e"),
    **dict.fromkeys(("PathIsDirectory", "DirectoryNotEmpty"), "d"),
    "PathIsMountPoint": "e",
    "FileNotEmpty": "f",
    "FileIsExecutable": "fx",
}
_OF_A_MACHINE = re.compile(r"/(dev|sys|proc|boot|(usr/)?lib/(modules|firmware))/")
_OF_THE_IMAGE = re.compile(r"/(usr|s?bin|lib(64)?)/")
# With the cluster up, these hold all that they ever will, unless something provisions the node.
_OF_KUBERNETES = re.compile(
    r"/var/lib/kubelet/[^/]+$|/(var/)?run/(containerd|crio|docker|cri-docker)[\w/]*\.sock$"
    r"|/etc/kubernetes/(?!(super-)?admin|scheduler|controller-manager|bootstrap)[^/]+$"
)
# Other tools' names for what systemd calls x86-64 and arm64.
_NO_ARCHITECTURES = ("amd64", "x86_64", "x64", "aarch64")
_IGNORED_TRIGGER = re.compile(
    r"Unknown (key|lvalue)( name)? '(On\w+|Watchdog\w+|Path[EMC]\w+)'"
    r"|Failed to parse (calendar|timer|Watchdog)"
)


def find(node: Triggers) -> dict[str, str]:
    """By unit, cron job or logrotate's file, why it can never run."""
    found = {name: next(_of_unit(node, name), "") for name in _switched_on(node)}
    for job in node.cron_jobs:
        if job.file in node.own or job.file == "/etc/crontab":
            found[job.name] = job.flaw
    found |= _of_logrotate(node)
    return {name: why for name, why in found.items() if why}


def undecided(node: Triggers) -> dict[str, str]:
    """By unit, a path that it waits for, and that a machine or its provisioning may bring."""
    found = {}
    for name in _switched_on(node):
        for line in node.conditions.get(name, []):
            test, path = _path_test(line)
            if path in node.places and not _holds(node, path, test):
                found[name] = f"it is skipped here, since {line} does not hold"
    return found


def _switched_on(node: Triggers) -> list[str]:
    """The enabled units, and those that they start."""
    found = [*dict.fromkeys(link.unit for link in node.links), *(f"{x}.service" for x in DAEMONS)]
    for name in found:
        started = (x for key in _STARTS for x in named(node.units[name], key) if x in node.units)
        found += [x for x in started if x not in found and _is_changed(node, x)]
    return [x for x in dict.fromkeys(found) if _is_own(node, x) or not timed_jobs.is_upkeep(x)]


def _is_own(node: Triggers, name: str) -> bool:
    return _is_changed(node, name) and node.units[name]["FragmentPath"] in node.own


def _is_changed(node: Triggers, name: str) -> bool:
    """It is the image's own, or has a drop-in that is."""
    unit = node.units[name]
    return unit["LoadState"] != "masked" and bool(node.own & {*files_of(unit)})


def _of_unit(node: Triggers, name: str) -> Iterator[str]:
    unit, links = node.units[name], [link for link in node.links if link.unit == name]
    if unit["LoadState"] != "loaded":
        # Masking is the surest way to switch a unit off, and leaves its link.
        if unit["LoadState"] != "masked" and any(link.path in node.own for link in links):
            yield f"it is enabled, and {_lacking(node, name)}"
        return
    if name.endswith((".timer", ".path")) or _is_changed(node, name):
        yield from _lacks(node, "it is to start", named(unit, "Triggers"))
    if not _is_changed(node, name):
        return
    for line in node.complaints:
        if line.partition(":")[0] in node.own & {*files_of(unit)} and _IGNORED_TRIGGER.search(line):
            yield f"systemd says of {line}"
    yield from _lacks(node, "its failure is to start", named(unit, "OnFailure"))
    yield from _of_timer(node, unit) if name.endswith(".timer") else _of_path(node, unit)
    if unit["ActiveState"] == "inactive" and not unit["Job"]:
        if unit["InactiveExitTimestampMonotonic"] == "0":
            yield from _of_start(node, unit, links)
            yield from _of_conditions(node, name)
        yield from _of_programs(node, name)


def _lacks(node: Triggers, relation: str, others: list[str]) -> Iterator[str]:
    return (f"{relation} {x}, which {_lacking(node, x)}" for x in others if _lacking(node, x))


def _lacking(node: Triggers, name: str) -> str:
    unit = node.units.get(name, {})
    # The harness masks under /run what a container must not start.
    by_harness = unit.get("UnitFileState") == "masked-runtime"
    return "" if by_harness else _UNLOADED.get(unit.get("LoadState", ""), "")


def _of_start(node: Triggers, unit: Unit, links: list[triggers.Link]) -> Iterator[str]:
    yield from _lacks(node, "it requires", needs(unit))
    others = {x for key in ("WantedBy", "RequiredBy", "TriggeredBy") for x in named(unit, key)}
    reasons = [_dead_end(node, link) for link in links]
    if links and all(reasons) and not others - {link.wanted_by for link in links}:
        yield reasons[0]


def _dead_end(node: Triggers, link: triggers.Link) -> str:
    if link.kind == "copy":
        return f"{link.path} is no symbolic link, so systemd passes over it"
    name, state = link.wanted_by, _lacking(node, link.wanted_by)
    # On a machine, cloud-init asks for the network.
    optional = ["graphical.target"] + ["network-online.target"] * (not node.is_provisioned)
    if not name.endswith(_KINDS):
        state = "is not the name of a unit"
    elif name in optional and node.units[name]["ActiveState"] == "inactive":
        state = "" if node.units[name]["Job"] else "the boot does not reach"
    return state and f"it is enabled for {name}, which {state}"


def _of_programs(node: Triggers, name: str) -> Iterator[str]:
    """systemd takes a check that it cannot execute for a no, and may be told to ignore failures."""
    unit, conditions = node.units[name], node.conditions.get(name, [])
    # A program may come along with whatever a condition waits for, or as a machine is provisioned.
    if not _is_own(node, name) or any("Virtualization" not in line for line in conditions):
        return
    known = (x for x in triggers.programs(unit) if x in node.places)
    lasting = (x for x in known if _cannot_come(node, x, is_program=True))
    absent = [x for x in lasting if not _holds(node, x, "fx")]
    if absent and (
        {*absent} & {*unit["ExecCondition"].split()} or absent == unit["ExecStart"].split()
    ):
        yield f"{absent[0]} is missing or not executable"


def _of_timer(node: Triggers, timer: Unit) -> Iterator[str]:
    service = node.units.get(timer["Triggers"], {})
    times = f"{timer.get('TimersMonotonic', '')} {timer.get('TimersCalendar', '')}"
    from_last_run = "OnUnit" in times
    started = service.get("InactiveExitTimestampMonotonic") != "0" or service.get("Job")
    by_others = (
        service.get("WantedBy")
        or service.get("RequiredBy")
        or len(named(service, "TriggeredBy")) > 1
    )
    never = timer["SubState"] == "elapsed" and timer["LastTriggerUSecMonotonic"] == "0"
    if never and not from_last_run:
        yield "none of its times will ever come"
    elif never and not (started or by_others):
        yield f"it counts from the last run of {timer['Triggers']}, and nothing starts the first"
    elif from_last_run or "*" in times:
        yield from _only_once(service)


def _of_path(node: Triggers, unit: Unit) -> Iterator[str]:
    paths = triggers.watched(unit)
    reasons = [_unwatchable(node, *each) for each in paths]
    if paths and all(reasons):
        yield reasons[0]
    elif any(key in ("PathChanged", "PathModified") for _, key in paths):
        yield from _only_once(node.units.get(unit["Triggers"], {}))


def _unwatchable(node: Triggers, path: str, key: str) -> str:
    if key in ("PathChanged", "PathModified") and re.match(r"/(proc|sys(?!/fs/cgroup))/", path):
        return f"the kernel tells nobody when {path} changes"
    why = "" if key == "PathExistsGlob" else _misnamed(node, path)
    return why and f"it waits for {path}, and {why}"


def _only_once(service: Unit) -> Iterator[str]:
    if service.get("RemainAfterExit") == "yes" and service["StopWhenUnneeded"] == "no":
        yield f"{service['Id']} has RemainAfterExit=yes, so it is never started a second time"


def _of_conditions(node: Triggers, name: str) -> Iterator[str]:
    lines = node.conditions.get(name, [])
    reasons = {line: _never_holds(node, name, line) for line in lines}
    # Of those with a bar, one is enough.
    either = [line for line in lines if "=|" in line]
    for line, why in reasons.items():
        if why and (line not in either or all(map(reasons.get, either))):
            yield f"{line} can never hold: {why}"


def _never_holds(node: Triggers, name: str, line: str) -> str:
    unit, (key, _, value) = node.units[name], line.partition("=")
    if f"{key}=!{value}" in node.conditions[name]:
        return "the unit also asks for the opposite"
    if key == "ConditionArchitecture" and value.lstrip("|") in _NO_ARCHITECTURES:
        return "systemd has no such name for an architecture"
    test, path = _path_test(line)
    if path not in node.places or _OF_A_MACHINE.match(path):
        return ""
    if _holds(node, path, test):
        skipped = unit["ConditionResult"] == "no" and unit["ConditionTimestampMonotonic"] != "0"
        alone = len(node.conditions[name]) == 1 and _is_own(node, name)
        if skipped and alone and not unit["TriggeredBy"] and re.match("(/var)?/run/", path):
            return "at each boot it is tested before that path is made"
        return ""
    if kind := node.places[path].kind:
        return (
            "that is not executable"
            if "f" in kind and "x" in test
            else "that is another kind of file"
        )
    if _cannot_come(node, path, is_program=path in triggers.programs(unit)):
        return "the image has no such file"
    if _OF_KUBERNETES.match(path) and not node.is_provisioned:
        return "a node that has joined its cluster has no such file"
    return _misnamed(node, path)


def _cannot_come(node: Triggers, path: str, *, is_program: bool) -> bool:
    """cloud-init and its like write anywhere but among the packages' files."""
    if node.is_provisioned:
        return bool(_OF_THE_IMAGE.match(path)) and not path.startswith("/usr/local/")
    return is_program or bool(_OF_THE_IMAGE.match(path))


def _path_test(line: str) -> tuple[str, str]:
    """For a condition that wants a path to be there."""
    key, _, value = line.removeprefix("Condition").partition("=")
    return (_PATH_TESTS[key], value.lstrip("| ")) if key in _PATH_TESTS else ("", "")


def _holds(node: Triggers, path: str, test: str) -> bool:
    return {*test} <= {*node.places[path].kind}


def _misnamed(node: Triggers, path: str) -> str:
    place = node.places.get(path)
    if not place or place.kind:
        return ""
    if odd := re.search(r"[*?$]|\s#", path):
        return f"systemd takes the `{odd[0].strip()}` as a part of the name"
    meant = [each for each in place.beside if len(each) > 4 and is_a_slip(place.missing, each)]
    if meant and not _OF_A_MACHINE.match(path):
        return f"{place.missing} is probably meant to be {meant[0]}"
    return ""


def _of_logrotate(node: Triggers) -> dict[str, str]:
    own = [path for path in node.rotated if path in node.own and not cron.SET_ASIDE.search(path)]
    if not node.logrotate:
        return dict.fromkeys(own, "logrotate is not installed")
    if not _runs_logrotate(node):
        return dict.fromkeys(own, "no timer or cron job runs logrotate")
    found: dict[str, str] = {}
    if not any(line.startswith("including /etc/logrotate.d") for line in node.logrotate):
        found = dict.fromkeys(own, "/etc/logrotate.conf does not include it")
    by_name = {PurePosixPath(path).name: path for path in node.rotated}
    for line in node.logrotate:
        said = line.removeprefix("error: ")
        # Of a line that it rejects it may quote a part, which is not passed on.
        refusal = re.match(r"Ignoring (\S+?),? (because.*)|([^\s:]+):(\d+) ([a-z ]+)", said)
        if folder := re.match(r'skipping "(.*?)" (because parent directory .*? permissions)', said):
            if {*own} & {*said.split()}:
                found[folder[1]] = f"logrotate skips this log, {folder[2]}"
        elif refusal and (path := by_name.get(refusal[1] or refusal[3])):
            why = refusal[2] or f"for line {refusal[4]}: {refusal[5].partition(' for ')[0].strip()}"
            if path in own or (own and "duplicate" in why):
                found.setdefault(path, f"logrotate skips it, {why}")
    return found


def _runs_logrotate(node: Triggers) -> bool:
    timers = (
        x
        for x in node.units.values()
        if x["Id"].endswith(".timer") and x["ActiveState"] == "active"
    )
    services = (node.units.get(timer["Triggers"], {}) for timer in timers)
    if any(each.get("RunsLogrotate") or "logrotate" in each.get("Id", "") for each in services):
        return True
    # Where its package has a timer, that package's cron job leaves the work to it.
    has_timer = node.units.get("logrotate.timer", {}).get("FragmentPath")
    jobs = (job for job in node.cron_jobs if job.runs_logrotate and not job.flaw)
    return any(job.file in node.own or not has_timer for job in jobs)
