"""What the differences from a baseline add to a recorded diagnosis."""

import pytest
import recordings

from bootgate.core.failure import Failure
from bootgate.inspection import diagnose
from bootgate.inspection.diagnosis import baseline
from bootgate.report.behaviour import Cause, Difference

STARTS = [Failure("pod-starts")]


def found(recording):
    return diagnose(recordings.load(recording))


def changed(name, file="/etc/fstab", status="worse"):
    causes = [Cause(kind="file", name=file)]
    return Difference(name=name, roles=["worker"], old="a", new="b", status=status, causes=causes)


def test_the_one_change_that_bears_on_the_failure_leads_its_symptoms():
    differences = [changed("port.tcp/22", "/etc/ssh"), changed("mount./var/lib/containerd")]

    first, second, *_ = baseline.explain(found("runtime-refuses-a-restart"), STARTS, differences)

    assert first.id == second.consequence_of == "differs-from-baseline"
    assert "mount./var/lib/containerd" in first.summary
    assert "/etc/fstab" in first.summary


def test_of_several_changes_none_is_blamed_and_all_are_shown():
    differences = [changed("mount./var"), changed("daemon.kubelet.UMask", "/etc/kubelet.conf")]

    (only,) = baseline.explain(found("status-not-accepted"), STARTS, differences)

    assert only.id == "unknown"
    assert [line for line in only.evidence if "unlike the baseline" in line] == only.evidence[-2:]


@pytest.mark.parametrize(
    ("recording", "difference"),
    [
        ("runc-removed", changed("mount./var")),
        ("status-not-accepted", changed("port.tcp/22")),
        ("status-not-accepted", changed("mount./var", status="host")),
    ],
)
def test_a_known_cause_stands_and_an_unrelated_change_is_no_cause(recording, difference):
    assert baseline.explain(found(recording), STARTS, [difference]) == found(recording)


def test_a_few_changed_files_are_the_cause_and_many_are_not():
    unexplained = found("status-not-accepted")

    (only,) = baseline.by_elimination(unexplained, ["/etc/agent", "/etc/agent/agent.conf"])

    assert only.summary.endswith("differ only in /etc/agent/agent.conf")
    assert baseline.by_elimination(unexplained, [f"/etc/{n}" for n in range(7)]) == unexplained
