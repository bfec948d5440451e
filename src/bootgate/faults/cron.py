"""A node's cron and anacron jobs, each with the user and the environment that cron gives it."""

import re
import secrets
import shlex
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import PurePosixPath

from bootgate.workloads.node import Node

_ANACRON = "/etc/anacrontab"
# The PATH of a job whose table sets none, then each table that cron reads with its mode and owner.
# Debian's cron and run-parts pass over a name with a dot, and cronie over backups alone.
_READ = f"""
{{ systemctl is-active cron crond cronie anacron.timer || pgrep -x 'crond?'; }} >/dev/null || exit 0
if pid=$(pgrep -of '^(/usr/sbin/)?cron .*-P'); then tr '\\0' '\\n' </proc/$pid/environ | grep ^PATH=
elif pgrep -x crond >/dev/null; then echo PATH=/usr/bin:/bin:/usr/sbin:/sbin; dots=read
else echo PATH=/usr/bin:/bin; fi
grep -qs '^session.*pam_env' /etc/pam.d/cron /etc/pam.d/crond && cat /etc/environment
for file in /etc/crontab /etc/cron.d/* /var/spool/cron/* /var/spool/cron/crontabs/* {_ANACRON}; do
    case $dots$file in *~ | *.rpm[nos]* | /etc/cron.d/*.*) continue ;; esac
    [ -f "$file" ] && printf '\\n%s %s\\n' "$1" "$(stat -Lc '%a %u %n' "$file")" && cat "$file"
done; true
"""
_SCRIPTS = """PATH=${IMAGE_PATH:-$PATH}
for folder; do [ -d "$folder" ] && run-parts --test "$folder"; done; true"""
_FOLDERS = [f"/etc/cron.{each}ly" for each in ("hour", "dai", "week", "month", "year")]
_SETTING = re.compile(r"""\s*(\w+)\s*=\s*(["']?)(.*?)\2\s*""")
_TIMES = r"\s*-?(?:@(?!reboot)\w+|[\d*~]\S*(?:\s+\S+){4})\s+"
_ANACRON_TIMES = r"\s*(?:@\w+|\d+)\s+\d+\s+\S+\s+"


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

    def script(self, passwd: str) -> str:
        """For root's shell. `passwd` is its user's line in /etc/passwd."""
        _, _, uid, gid, _, home, _ = passwd.split(":")
        given = {"SHELL": "/bin/sh", "HOME": home, **self.environment}
        given |= {"LOGNAME": self.user, "USER": self.user}
        words = [
            *("setpriv", f"--reuid={uid}", f"--regid={gid}", "--init-groups", "env", "-i"),
            *(f"{name}={value}" for name, value in given.items()),
            *(given["SHELL"], "-c", self.command),
        ]
        return f"cd {shlex.quote(given['HOME'])} || cd /; exec {shlex.join(words)}"


def jobs(node: Node) -> list[Job]:
    """None if cron does not run. The scripts of the usual folders are a job each."""
    marker = secrets.token_hex(8)
    preamble, *tables = node.shell.run(_READ, marker).stdout.split(f"\n{marker} ")
    if not preamble:
        return []
    usual = {m[1]: m[3] for m in map(_SETTING.fullmatch, preamble.splitlines()) if m}
    found, callers = [], dict.fromkeys(_FOLDERS, Job("", "root", "", usual))
    for table in tables:
        heading, _, text = table.partition("\n")
        mode, owner, path = heading.split(" ", 2)
        trusted = not path.startswith("/etc/cron") or (owner == "0" and not int(mode, 8) & 0o22)
        for job in parse(path, text, usual):
            called = re.search(r"run-parts( +-\S+)* +(/etc/cron\.\w+ly)/?(?![\w/.-])", job.command)
            if not trusted:
                found.append(replace(job, flaw="others than root may write to its table"))
            elif called and called[2] in callers:
                callers[called[2]] = job
            else:
                found.append(job)
    for path in node.shell.run(_SCRIPTS, *_FOLDERS).stdout.splitlines():
        caller = callers[str(PurePosixPath(path).parent)]
        found.append(replace(caller, name=path, command=shlex.quote(path), stdin=""))
    return found


def parse(path: str, table: str, usual: Mapping[str, str]) -> Iterator[Job]:
    """A setting holds for the lines below it, and nothing in its value is expanded."""
    environment = dict(usual)
    owner = PurePosixPath(path).name if path.startswith("/var/") else ""
    for number, line in enumerate(table.split("\n"), 1):
        name = f"{path}:{number}"
        if setting := _SETTING.fullmatch(line):
            environment = environment | {setting[1]: setting[3]}
        elif path == _ANACRON:
            if times := re.match(_ANACRON_TIMES, line):
                yield Job(name, "root", line[times.end() :], environment)
        elif times := re.match(_TIMES, line):
            rest = line[times.end() :]
            user, command = (owner, rest) if owner else (*rest.split(None, 1), "", "")[:2]
            # The first bare % ends the command, and each one ends a line of its input.
            command, *fed = (part.replace("\\%", "%") for part in re.split(r"(?<!\\)%", command))
            flaw = "it names no user" if "/" in user or not command else ""
            yield Job(name, user, command, environment, "".join(f"{x}\n" for x in fed), flaw)
