"""Other work on the host fails no sound image, and the image's own work excuses nothing."""

import pytest

pytestmark = [pytest.mark.real, pytest.mark.long]
OWN = """
import subprocess
import pytest
from bootgate.testing import Condition, Seen, converge, faults
pytestmark = pytest.mark.stage("no-cni")
NEVER, bursts = Condition("the impossible happens", lambda: Seen(False, "no")), []

def fail_in_a_burst():
    loop = ["timeout", "15", "sh", "-c", "while :; do :; done"]
    bursts.extend(subprocess.Popen(loop, start_new_session=True) for _ in range(32))
    converge(NEVER, timeout=5)

def test_is_hit_by_a_burst(worker):
    if not bursts:
        fail_in_a_burst()

@pytest.mark.disruptive
def test_loses_a_file_in_the_first_reboot(cluster, worker):
    worker.shell.run("[ -e /var/lib/made ] || touch /var/lib/made /run/made")
    before = worker.shell.read("/run/made")
    faults.reboot(cluster, [worker])
    if not bursts:
        fail_in_a_burst()
    assert worker.shell.read("/run/made") == before, "the file is lost"

@pytest.mark.parametrize("job", [1, 2])
def test_misses_its_deadline(worker, job):
    converge(NEVER, timeout=5)
"""
HUNGRY = """
cat > /etc/systemd/system/hungry.service <<'END'
[Service]
ExecStart=/bin/sh -c 'for n in 1 2 3 4 5 6 7 8; do (while :; do :; done) & done; wait'
[Install]
WantedBy=multi-user.target
END
systemctl enable hungry.service
"""


def run(lab, test, *options):
    lab.write("test_own.py", OWN)
    return lab.start("run", "--profile=one-node.yaml", *options, "--", f"test_own.py::{test}")


def test_a_test_that_a_burst_failed_runs_again_and_passes(lab):
    passed = run(lab, "test_is_hit_by_a_burst").exits(0)

    assert "no evidence" in passed.output
    assert [(each["outcome"], each["attempts"]) for each in passed.report["tests"]] == [
        ("passed", 1)
    ]
    assert passed.report["findings"] == passed.report["bundles"] == []


def test_what_a_reboot_lost_in_a_burst_is_lost_again_in_the_repeat(lab):
    failed = run(lab, "test_loses_a_file_in_the_first_reboot").exits(1)

    assert "no evidence" in failed.output
    assert "the file is lost" in failed.report["tests"][0]["message"]


def test_an_image_whose_daemon_eats_the_processor_is_blamed_in_every_job(lab):
    setup = lab.write("hungry.sh", HUNGRY)

    failed = run(lab, "test_misses_its_deadline", f"--node-setup={setup}", "--jobs=2").exits(1)

    assert [each["outcome"] for each in failed.report["tests"]] == ["failed", "failed"]
