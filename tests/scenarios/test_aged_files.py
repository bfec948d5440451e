"""What scheduled jobs find of a pod's files."""

import os
import time
from types import SimpleNamespace

import pytest

from bootgate import faults
from bootgate.cluster import cron, timed_jobs
from bootgate.core import events, process
from bootgate.core.converge import Condition, Seen
from bootgate.core.errors import HostError
from bootgate.core.scope import Scope
from bootgate.faults import schedule

UID = "0b1f6c1e-55a4-4d0c-9a53-7f3c2f1d9e42"


def run(script, *words, timeout=30, **options):
    script = script.replace("/var/log/", "/nowhere/").replace("/var/lib/", "/nowhere/")
    return process.run(["sh", "-c", script, "sh", *words], timeout=timeout, **options)


def is_old(file):
    return max(file.stat().st_mtime, file.stat().st_atime) < time.time() - 365 * 86400


@pytest.fixture(autouse=True)
def scope():
    with Scope().active() as own:
        yield
    assert not own.close()


@pytest.fixture
def node(monkeypatch):
    """It is this machine, whose programs must stay as they are."""
    monkeypatch.setattr(timed_jobs, "WITHOUT_UPKEEP", "")
    shell = SimpleNamespace(run=run, canary_namespace="canary")
    return SimpleNamespace(name="worker", shell=shell, kit=SimpleNamespace(namespace="tests"))


@pytest.fixture
def pod(tmp_path):
    """On a node that has moved both its logs and the kubelet's root."""
    own = tmp_path / "kubelet/pods" / UID
    log, scratch = tmp_path / f"logs/tests_one_{UID}/echo/0.log", own / "volumes/scratch/file"
    foreign = tmp_path / "etc/hosts"
    for file in (log, scratch, foreign):
        file.parent.mkdir(parents=True)
        file.write_text("text")
    mounts = [{"hostPath": str(path)} for path in (own / "containers/echo/1", foreign)]
    status = {"logPath": str(log), "mounts": mounts}
    return SimpleNamespace(
        name="one",
        is_running=lambda: Condition("it runs", lambda: Seen(True, "it does")),
        running=lambda: [SimpleNamespace(id="1", uid=UID)],
        runtime=SimpleNamespace(query=lambda *_: {"status": status}),
        files=(log, scratch, foreign),
    )


def test_files_are_aged_wherever_the_node_keeps_them(node, pod):
    faults.age_files(node, pod)

    assert [*map(is_old, pod.files)] == [True, True, False]


def test_log_that_cannot_be_aged_is_no_pass(node, pod):
    node.shell.run = lambda script, *words, **options: run(
        f"touch() {{ false; }}; {script}", *words, **options
    )

    with pytest.raises(HostError, match="could not be aged"):
        faults.age_files(node, pod)


def test_log_that_a_job_has_deleted_is_left_to_the_scenario(node, pod):
    pod.files[0].unlink()

    faults.age_files(node, pod)

    assert not pod.files[0].exists()


def test_our_own_look_at_a_log_does_not_save_it_from_a_job(node, pod, monkeypatch):
    log = pod.files[0]
    job = schedule._Job("tidy", f"find {log.parent} -type f -atime +7 -delete")
    monkeypatch.setattr(schedule, "_timers", lambda _: [job])
    monkeypatch.setattr(schedule, "_cron_jobs", lambda _: [])

    def look():
        if log.exists():
            # As a read does, unless the file system is mounted with noatime.
            os.utime(log, (time.time(), log.stat().st_mtime))
        return Seen(True, "read")

    faults.age_files(node, pod)
    faults.run_scheduled_jobs(node, Condition("the log is read", look))

    assert not log.exists()


@pytest.mark.parametrize(
    ("command", "outcome"),
    [
        ("find /var/log/pods -mtime +7 -delete; apt-get clean", "run"),
        ("/usr/bin/dnf -y upgrade && /opt/tidy", "run"),
        ("find /var/cache/apt /var/lib/kubelet -mtime +7 -delete", "run"),
        ("/opt/tidy >/var/log/yum-tidy.log;fstrim -a", "run"),
        ("/opt/tidy; btrfs scrub start /", "not-covered"),
        ("/opt/tidy; /opt/bin/apt-get upgrade", "not-covered"),
        ("apt-get update && apt-get -y upgrade", ""),
        ("/etc/cron.weekly/fstrim", ""),
        ("test -e /run/systemd/system || SERVICE_MODE=1 /sbin/e2scrub_all -A -r", ""),
    ],
)
def test_job_with_some_upkeep_is_run_if_that_can_be_left_out(node, monkeypatch, command, outcome):
    job, noted = cron.Job("/etc/crontab:3", "root", command, {}, account="root:x:0:0::/:"), []
    monkeypatch.setattr(cron, "jobs", lambda _: [job])

    with events.listening(noted.append):
        run = ["run" for _ in schedule._cron_jobs(node)]

    assert " ".join(run + [each.kind for each in noted]) == outcome
