"""Bring forward what a node would do hours or days after the run: its timers and cron jobs."""

import re
import shlex
from collections.abc import Iterator

from bootgate.core import events
from bootgate.node.runtime import RuntimePod
from bootgate.workloads.node import Node

_JOB_SECONDS = 60
# Updates would change the image under test, and a container's disks are its host's.
_LEFT_ALONE = re.compile(
    r"\b(apt|dnf|yum|zypper|snapd|fwupd|unattended|sysupdate|ostree|bootc|update-notifier|motd"
    r"|fstrim|e2scrub|xfs_scrub|mdcheck|mdadm|raid|btrfs|zfs|zfsutils|bootgate)(\b|_)"
)
_AGE = """
find /var/log/pods/*_"$1" /var/lib/kubelet/pods/"$1" /var/log/containers/"$2"_* \
    -exec touch -h -d '400 days ago' {} + 2>/dev/null
find /var/log/pods/*_"$1" -type f -mtime +365
"""
# It also goes by when a file was made, which cannot be changed, unless a rule says otherwise.
_TMPFILES = """systemd-tmpfiles --cat-config |
    awk '$6 ~ /^~?[0-9]/ { sub(/^~?/, "&aAmM:", $6) } { print }' | systemd-tmpfiles --clean -"""
_CRON_RUNS = "systemctl is-active --quiet cron crond cronie"
_CRON_TABLES = """cat /etc/crontab /etc/cron.d/*
for table in /var/spool/cron/* /var/spool/cron/crontabs/*; do
    sed -E "s/^\\s*(@\\w+|([^ \\t]+\\s+){4}[^ \\t]+)\\s/& ${table##*/} /" "$table"
done"""
_CRON_SCRIPTS = "find /etc/cron.hourly /etc/cron.*ly ! -type d -executable | sort -u"
_CRON_LINE = re.compile(r"\s*(?:@(?!reboot)\w+|[\d*]\S*(?:\s+\S+){4})\s+(\S+)\s+(.+)")


def age_files(node: Node, pod: RuntimePod) -> None:
    """Make its logs and volumes look as if nothing had touched them for over a year."""
    with events.span("fault", f"age the files of {pod.name}", node=node.name):
        node.shell.run(_AGE, pod.sandbox().uid, pod.name, check=False)


def run_scheduled_jobs(node: Node) -> list[str]:
    """Run each once, now. One that fails may only have been too early, so that is a warning."""
    jobs = {**dict(_timers(node)), **dict(_cron_jobs(node))}
    for name, script in jobs.items():
        with events.span("fault", f"run {name}", node=node.name):
            limited = f'timeout {_JOB_SECONDS} sh -c "$1" >/dev/null 2>&1'
            done = node.shell.run(limited, script, timeout=_JOB_SECONDS + 10, check=False)
        if not done.ok:
            said = f"{name} on {node} was run ahead of its time, and ended with code {done.code}"
            events.record("warning", said, node=node.name)
    return list(jobs)


def cron_lines(tables: str) -> Iterator[tuple[str, str]]:
    """The user and the command of each job."""
    for line in tables.splitlines():
        # The scripts in the folders are run one by one.
        if (job := _CRON_LINE.fullmatch(line)) and not re.search("run-parts|anacron", line):
            yield job[1], job[2].replace("\\%", "%")


def _timers(node: Node) -> Iterator[tuple[str, str]]:
    script = "systemctl list-units --type=timer --state=waiting,running --plain --no-legend"
    for line in node.shell.run(script).stdout.splitlines():
        name = node.unit(line.split()[0]).show("Unit")["Unit"]
        if name == "systemd-tmpfiles-clean.service":
            yield name, _TMPFILES
        elif not _LEFT_ALONE.search(name):
            unit = shlex.quote(name)
            yield name, f"systemctl start {unit} || {{ systemctl reset-failed {unit}; exit 1; }}"


def _cron_jobs(node: Node) -> Iterator[tuple[str, str]]:
    if not node.shell.run(_CRON_RUNS, check=False).ok:
        return
    for path in node.shell.run(_CRON_SCRIPTS, check=False).stdout.splitlines():
        if not _LEFT_ALONE.search(path):
            yield path, shlex.quote(path)
    tables = node.shell.run(_CRON_TABLES, check=False).stdout
    for number, (user, command) in enumerate(cron_lines(tables), 1):
        if not _LEFT_ALONE.search(command):
            # The command may hold a secret, so it is not the job's name.
            yield f"cron job {number}", shlex.join(["su", "-s", "/bin/sh", "-c", command, user])
