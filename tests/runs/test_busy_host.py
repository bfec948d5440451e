"""Other work on the host fails no sound image, and the image's own work excuses nothing."""

import pytest

pytestmark = [pytest.mark.real, pytest.mark.long]
OWN = """
import subprocess
import pytest
from bootgate.testing import Condition, Seen, converge, faults
pytestmark = pytest.mark.stage("no-cni")
NEVER, bursts = Condition("the impossible happens", lambda: Seen(False, "no")), []

def burst():
    loop = ["timeout", "15", "sh", "-c", "while :; do :; done"]
    bursts.extend(subprocess.Popen(loop, start_new_session=True) for _ in range(32))

def test_is_hit_by_a_burst(worker):
    if not bursts:
        burst()
        converge(NEVER, timeout=5)

@pytest.mark.disruptive
@pytest.mark.overlap
@pytest.mark.parametrize("agent", ["bound", "free"])
def test_keeps_its_agent(worker, together, agent):
    before = worker.run(f"systemctl is-active {agent}").stdout
    together(lambda: faults.kill_unit(worker.containerd), name="kill")
    first = together(lambda: not bursts, name="look")
    if first:
        together(burst, name="burst")
        converge(NEVER, timeout=5)
    assert worker.run(f"systemctl is-active {agent}").stdout == before, "the agent is lost"

@pytest.mark.parametrize("job", [1, 2])
def test_misses_its_deadline(worker, job):
    converge(NEVER, timeout=5)
"""
AGENTS = """
for name in bound free; do
    cat > /etc/systemd/system/$name.service <<'END'
[Service]
ExecStart=/bin/sleep infinity
[Install]
WantedBy=multi-user.target
END
    systemctl enable $name.service
done
mkdir -p /etc/systemd/system/containerd.service.d
cat > /etc/systemd/system/containerd.service.d/agent.conf <<'END'
[Service]
ExecStopPost=/bin/systemctl stop --no-block bound
END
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


def test_what_a_node_lost_in_a_burst_is_lost_again_on_a_new_cluster(lab):
    setup = lab.write("agents.sh", AGENTS)

    failed = run(lab, "test_keeps_its_agent", f"--node-setup={setup}", "--jobs=1").exits(1)

    assert "2 repeated test(s) must also pass on a new cluster" in failed.output
    bound, free = failed.report["tests"]
    assert "the agent is lost" in bound["message"]
    assert free["outcome"] == "passed"


def test_an_image_whose_daemon_eats_the_processor_is_blamed_in_every_job(lab):
    setup = lab.write("hungry.sh", HUNGRY)

    failed = run(lab, "test_misses_its_deadline", f"--node-setup={setup}", "--jobs=2").exits(1)

    assert [each["outcome"] for each in failed.report["tests"]] == ["failed", "failed"]
