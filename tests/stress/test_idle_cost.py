"""What an idle node costs: how it is put down to units, and when a gate blocks for it."""

import os
import subprocess
from datetime import date
from types import SimpleNamespace

import pytest
from stored_reports import recorded

from bootgate.gate import compare, promoting
from bootgate.report.costs import IDLE_CPU, IDLE_MEMORY, Costs, Idle
from bootgate.report.model import Report, TestResult
from bootgate.stress import idle, processes
from bootgate.stress.processes import Process

TEST = "test_churn.py::test_cost_of_an_idle_node_is_recorded"
UID = "0123456789abcdef" * 2


def process(pid, cgroup, seconds=0, parent=1, name="daemon"):
    return Process(pid, parent, name, pid, 1, seconds, 10, cgroup)


def millicores(*samples, pods=()):
    taken = [idle.Sample(10 * number, each) for number, each in enumerate(samples)]
    return idle.uses(taken, dict(pods))[IDLE_CPU]


def test_real_processes_are_read_without_those_that_ask():
    def run(script):
        return subprocess.run(["sh", "-c", script], capture_output=True, text=True, check=True)

    found = {
        each.pid: each for each in processes.read(SimpleNamespace(shell=SimpleNamespace(run=run)))
    }

    assert found[1].owner == processes.INIT
    assert found[1].threads >= 1
    assert os.getpid() not in found or os.getpid() == 1


def test_kubelet_counts_by_its_quietest_window_and_a_periodic_agent_by_its_mean():
    samples = [
        [process(5, "/kubelet.slice/kubelet.service", a), process(6, "/system.slice/x.service", b)]
        for a, b in ((0, 0), (0.2, 0), (3.2, 3), (3.4, 3))
    ]

    assert millicores(*samples) == {"kubelet.service": 20, "x.service": 100}


def test_process_that_ends_does_not_bring_its_whole_life_into_the_window():
    before = [process(1, "/init.scope", 5), process(7, "/system.slice/old.service", 900)]

    assert millicores(before, [process(1, "/init.scope", 905.1)]) == {processes.INIT: 10}


def test_only_the_images_own_pods_count():
    samples = [
        [
            process(5, f"/kubepods.slice/kubepods-pod{UID}.slice/cri-1.scope", seconds),
            process(6, f"/kubepods/burstable/pod{UID[::-1]}/2", seconds),
            process(7, "/system.slice/containerd.service", seconds, name="containerd-shim"),
        ]
        for seconds in (0, 1)
    ]

    assert millicores(*samples, pods={UID: "the pod agent"}) == {"the pod agent": 100}


def run(cpu=0, memory=0, lost=0, record="plain"):
    """With that much for an agent, beside the usual."""
    report = recorded(record)
    uses = {
        IDLE_CPU: {"kubelet.service": 20, "containerd.service": 8, "agent.service": cpu},
        IDLE_MEMORY: {"kubelet.service": 35, "containerd.service": 25, "agent.service": memory},
    }
    report.costs = Costs(idle=Idle(uses=uses, lost=lost, test=TEST))
    report.tests.append(TestResult(id=TEST, outcome="passed", seconds=30))
    return report


def decide(candidate, baseline):
    new, old = (compare.Side(side[0], repeats=side[1:]) for side in (candidate, baseline))
    return compare.decide(new, old, (), date.min)


@pytest.mark.parametrize(
    ("candidate", "blocked"),
    [
        pytest.param([{"cpu": 15, "memory": 20}], [], id="within the margin"),
        pytest.param([{"cpu": 60}], [], id="one run is only a suspicion"),
        pytest.param([{"cpu": 60}] * 5, [IDLE_CPU], id="five confirm it"),
        pytest.param([{"cpu": 500}] * 4 + [{}], [], id="one good run clears it"),
        pytest.param([{"cpu": 300, "memory": 300}], [IDLE_CPU, IDLE_MEMORY], id="far beyond"),
        pytest.param([{"cpu": 60, "lost": 1}] * 5, [], id="on a busy host"),
        pytest.param([{"memory": 100, "lost": 1}] * 5, [IDLE_MEMORY], id="which adds no memory"),
    ],
)
def test_gate_blocks_beyond_the_noise_and_names_the_unit(candidate, blocked):
    gate = decide([run(**each) for each in candidate], [run()])

    assert [each.name for each in gate.regressions] == blocked
    assert all(each.detail.startswith("agent.service uses") for each in gate.regressions)


def test_memory_is_compared_across_processor_models_and_processor_time_is_not():
    candidate = run(cpu=900, memory=900)
    candidate.host.cpu = "another"

    assert [each.name for each in decide([candidate], [run()]).regressions] == [IDLE_MEMORY]


def test_older_baseline_blocks_nothing_and_passes_only_the_same_image():
    candidate = run(memory=900)
    assert decide([candidate], [recorded("plain")]).verdict == "pass"

    candidate.inventory["/etc/agent.conf"] = "new"
    older = recorded("plain")
    older.inventory["/etc/agent.conf"] = "old"
    gate = decide([candidate], [older])

    assert (gate.verdict, gate.regressions) == ("error", [])
    assert "did not measure what an idle node costs" in gate.reason


def test_promoted_baseline_keeps_the_cost():
    report = run(cpu=7)

    assert Report.model_validate_json(promoting.stable(report)).costs == report.costs


def test_what_a_fresh_kubelet_saves_in_a_repeat_hides_no_agent():
    baseline, first, repeats = run(), run(memory=150), [run(memory=150) for _ in range(4)]
    for used in (baseline, first):
        used.costs.idle.uses[IDLE_MEMORY]["kubelet.service"] = 160

    assert [each.name for each in decide([first, *repeats], [baseline]).regressions] == [
        IDLE_MEMORY
    ]
