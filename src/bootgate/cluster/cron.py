"""A node's cron and anacron jobs: how cron would run each, or why it never will."""

import calendar
import re
import secrets
import shlex
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import PurePosixPath

from bootgate.core.process import Result

_ANACRON = "/etc/anacrontab"
# Which cron runs, and the settings of a job whose table has none. Then each table and each script,
# after a line with its mode, owner, number of links and path. systemd-cron makes timers of them.
_READ = f"""
systemctl is-active --quiet cron.target && exit
outside_pods() {{
    for pid in $(pgrep "$@"); do
        [ /proc/$pid/ns/pid -ef /proc/self/ns/pid ] && echo $pid && return
    done; false
}}
if outside_pods -x crond >/dev/null; then echo cronie; echo PATH=/usr/bin:/bin:/usr/sbin:/sbin
elif outside_pods -x cron >/dev/null; then echo debian; echo PATH=/usr/bin:/bin
elif systemctl is-active --quiet cron crond cronie fcron anacron.timer; then
    echo other; echo PATH=/usr/bin:/bin
else echo none; fi
pid=$(outside_pods -f '^(/usr/sbin/)?cron .*-P') &&
    tr '\\0' '\\n' </proc/$pid/environ | grep ^PATH=
grep -qs '^session.*pam_env' /etc/pam.d/cron /etc/pam.d/crond && cat /etc/environment
for file in /etc/crontab /etc/cron.*/* /var/spool/cron/* /var/spool/cron/crontabs/* {_ANACRON}; do
    [ -f "$file" ] || continue
    printf '\\n%s %s\\n' "$1" "$(stat -Lc '%a %u %h %n' "$file")"
    case $file in /etc/cron.*ly/*) head -c 4 "$file" ;; *) cat "$file" ;; esac
done; true
"""
_USERS = """for user; do getent passwd -- "$user" || grep -m 1 "^$user:" /etc/passwd; done; true"""
# From a directory, or at a machine's first boot.
_MAY_COME = """grep -qsE '^passwd:.*(sss|ldap|winbind|nis|oslogin)' /etc/nsswitch.conf ||
grep -rqswF -- "$1" /etc/cloud"""
_SETTING = re.compile(r"""\s*([\w.-]+)\s*=\s*(["']?)(.*?)\2\s*""")
_TIMES = re.compile(r"\s*(@\w+|\S+(?:\s+\S+){4})\s+")
_ANACRON_TIMES = re.compile(r"\s*(?:@\w+|\d+)\s+\d+\s+\S+\s+")
_PERIODS = ("hourly", "daily", "midnight", "weekly", "monthly", "yearly", "annually", "reboot")
_MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec"
# Each field's name, its lowest and highest value, and the names of its values.
_FIELDS = (
    *(("minute", 0, 59, ""), ("hour", 0, 23, ""), ("day of the month", 1, 31, "")),
    *(("month", 1, 12, _MONTHS), ("day of the week", 0, 7, "sun mon tue wed thu fri sat")),
)
_RANGE = re.compile(r"(?:\*|(\w+)(?:-(\w+))?)(?:/(\d+))?")
_LEAP_YEAR = 2000
# Whoever gives a file such a name means it to be passed over.
SET_ASIDE = re.compile(
    r"(?i)(~|,v|[.-](bak|backup|old|orig|save|off|disabled?|swp|cfsaved|dist|sample|example"
    r"|dpkg-\w+|ucf-\w+|rpm\w+)|/readme[\w.]*)$"
)


@dataclass(frozen=True)
class Job:
    # A script's path, or `table:line`. Never the command, which may hold a secret.
    name: str
    user: str
    command: str
    environment: Mapping[str, str]
    stdin: str = ""
    # Why cron will never run it.
    flaw: str = ""
    # Its user's line in /etc/passwd, if the node has one.
    account: str = ""

    @property
    def file(self) -> str:
        return re.sub(r":\d+$", "", self.name)

    @property
    def script(self) -> str:
        """For root's shell."""
        _, _, uid, gid, _, home, _ = self.account.split(":")
        given = {"SHELL": "/bin/sh", "HOME": home, **self.environment}
        given |= {"LOGNAME": self.user, "USER": self.user}
        words = [
            *("setpriv", f"--reuid={uid}", f"--regid={gid}", "--init-groups", "env", "-i"),
            *(f"{name}={value}" for name, value in given.items()),
            *(given["SHELL"], "-c", self.command),
        ]
        feed = shlex.join(["printf", "%s", self.stdin])
        return f"cd {shlex.quote(given['HOME'])} || cd /; {feed} | {shlex.join(words)}"


def jobs(run: Callable[..., Result]) -> list[Job]:
    """`run` runs a script on the node. The scripts of the usual folders are a job each."""
    marker = secrets.token_hex(8)
    preamble, *files = run(_READ, marker).stdout.split(f"\n{marker} ")
    found = in_files(preamble, files)
    users = {job.user for job in found if not job.flaw}
    lines = run(_USERS, *users).stdout.splitlines() if users else []
    accounts = {line.partition(":")[0]: line for line in lines}
    absent = {user for user in users - {*accounts} if not run(_MAY_COME, user, check=False).ok}
    unknown = "the node has no such user as it names"
    return [
        replace(
            job, account=accounts.get(job.user, ""), flaw=job.flaw or unknown * (job.user in absent)
        )
        for job in found
    ]


def in_files(preamble: str, files: list[str]) -> list[Job]:
    daemon, *settings = preamble.splitlines() or [""]
    usual = {m[1]: m[3] for m in map(_SETTING.fullmatch, settings) if m}
    listed, scripts = [], []
    for file in files:
        heading, _, text = file.partition("\n")
        mode, owner, links, path = heading.split(" ", 3)
        if SET_ASIDE.search(path):
            continue
        if re.match(r"/etc/cron\.\w+ly/", path):
            scripts.append((path, _script_flaw(daemon, path, int(mode, 8), text)))
        elif not re.match(r"/etc/cron\.(?!d/)", path):
            flaw = _table_flaw(daemon, path, int(mode, 8), int(owner), int(links))
            own = parse(path, text, usual, strict=daemon == "debian")
            listed += [replace(job, flaw=flaw or job.flaw) for job in own]
    callers = {_folder_run_by(job): job for job in sorted(listed, key=lambda job: not job.flaw)}
    found = [job for job in listed if not _folder_run_by(job)]
    for path, flaw in scripts:
        folder = str(PurePosixPath(path).parent)
        caller = callers.get(folder, Job("", "root", "", usual))
        if any(re.search(rf"{re.escape(path)}(?![\w.-])", job.command) for job in found):
            continue
        if not caller.name and daemon in ("debian", "cronie"):
            flaw = flaw or f"no table has cron run the scripts in {folder}"
        flaw = flaw or (caller.flaw and f"{caller.name} is to run it, and {caller.flaw}")
        found.append(replace(caller, name=path, command=shlex.quote(path), stdin="", flaw=flaw))
    if daemon == "none":
        return [replace(job, flaw="no cron daemon runs") for job in found]
    return found


def parse(path: str, table: str, usual: Mapping[str, str], strict: bool = False) -> Iterator[Job]:
    """A setting holds for the lines below it, and nothing in its value is expanded.

    `strict` is for Debian's cron, which knows fewer ways to write a time than cronie.
    """
    environment, lines = dict(usual), table.split("\n")
    owner = PurePosixPath(path).name if path.startswith("/var/") else ""
    for number, line in enumerate(lines, 1):
        name = f"{path}:{number}"
        if not line.strip(" \t") or line.lstrip().startswith("#"):
            continue
        if setting := _SETTING.fullmatch(line):
            environment = environment | {setting[1]: setting[3]}
        elif path == _ANACRON:
            if times := _ANACRON_TIMES.match(line):
                yield Job(name, "root", line[times.end() :], environment)
        elif not (times := _TIMES.match(line)):
            yield Job(name, "", "", environment, flaw="cron takes it for neither job nor setting")
        else:
            rest = line[times.end() :]
            user, command = (owner, rest) if owner else (*rest.split(None, 1), "", "")[:2]
            # The first bare % ends the command, and each one ends a line of its input.
            command, *fed = (part.replace("\\%", "%") for part in re.split(r"(?<!\\)%", command))
            flaw = _time_flaw(times[1], strict)
            flaw = flaw or "it names no user" * ("/" in user or not command)
            flaw = flaw or "its table does not end with a newline" * (number == len(lines))
            if flaw or times[1] != "@reboot":
                yield Job(name, user, command, environment, "".join(f"{x}\n" for x in fed), flaw)


def _folder_run_by(job: Job) -> str:
    called = re.search(r"run-parts( +-\S+)* +(/etc/cron\.\w+ly)/?(?![\w/.-])", job.command)
    return called[2] if called else ""


def _name_flaw(daemon: str, path: str) -> str:
    usable = daemon == "cronie" or re.fullmatch(r"[\w-]+", PurePosixPath(path).name, re.ASCII)
    return "" if usable else "its name may hold only letters, digits, `-` and `_`"


def _script_flaw(daemon: str, path: str, mode: int, start: str) -> str:
    if not mode & 0o111:
        return "it is not executable"
    # Debian's run-parts hands nothing to a shell.
    if daemon == "debian" and not start.startswith(("#!", "\x7fELF")):
        return "it does not start with `#!`"
    return _name_flaw(daemon, path)


def _table_flaw(daemon: str, path: str, mode: int, owner: int, links: int) -> str:
    if path == _ANACRON:
        return ""
    if links > 1 and daemon == "debian":
        return "its table has a second hard link"
    if path.startswith("/etc/") and (owner or mode & 0o22):
        return "others than root may write to its table"
    if daemon == "cronie" and mode & 0o7533 != 0o400:
        return f"cronie refuses a table with the mode {mode:04o}"
    if path.startswith("/etc/"):
        return _name_flaw(daemon, path)
    spool = {"debian": "/var/spool/cron/crontabs", "cronie": "/var/spool/cron"}.get(daemon)
    if spool and str(PurePosixPath(path).parent) != spool:
        return f"this cron reads users' tables from {spool}"
    return "its table does not have the mode 0600" * (daemon == "debian" and mode != 0o600)


def _time_flaw(times: str, strict: bool) -> str:
    if times.startswith("@"):
        return "" if times[1:] in _PERIODS else "cron knows no such period"
    fields = (times if strict else times.removeprefix("-")).split()
    values = []
    for written, (name, low, high, names) in zip(fields, _FIELDS, strict=True):
        try:
            values.append(_values(written, low, high, names.split(), strict))
        except ValueError:
            return f"cron cannot read its {name}"
    minutes, hours, days, months, weekdays = values
    dates = any(day <= calendar.monthrange(_LEAP_YEAR, m)[1] for day in days for m in months)
    # If both kinds of day are given, either will do.
    some_day = (all if "*" in (fields[2][0], fields[4][0]) else any)((dates, weekdays))
    return "" if minutes and hours and months and some_day else "its time never comes"


def _values(written: str, low: int, high: int, names: list[str], strict: bool) -> set[int]:
    def number(word: str) -> int:
        name = word.lower() if strict else word.lower()[:3]
        value = low + names.index(name) if name in names else int(word)
        if not low <= value <= high:
            raise ValueError(word)
        return value

    found: set[int] = set()
    for part in written.partition("#")[0].split(","):
        # cronie draws a value from such a range.
        drawn = "*" if "~" in part and not strict else part.partition("~")[0]
        if not (given := _RANGE.fullmatch(drawn)) or (
            strict and given[1] and given[3] and not given[2]
        ):
            raise ValueError(part)
        first, last = (number(given[1]), number(given[2] or given[1])) if given[1] else (low, high)
        # Sunday is both 0 and 7.
        last = high if "sun" in names and first > last == 0 else last
        found.update(range(first, last + 1, int(given[3] or 1)))
    return found
