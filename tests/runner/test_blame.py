"""What must not pass, and what must not be laid at the image's door."""

import shutil
from types import SimpleNamespace
from unittest.mock import Mock

import pytest

from bootgate.artifacts import store
from bootgate.core.errors import ClusterError, HostError
from bootgate.inspection.live.session import LiveDiagnosis
from bootgate.machines import containers
from bootgate.machines.engine import cgroups
from bootgate.report.finding import Finding
from bootgate.runner import host_faults, verdict
from bootgate.runner.run import Run
from bootgate.runner.settings import RunSettings


@pytest.mark.parametrize("content", [None, "{"])
def test_a_named_cluster_whose_checks_are_lost_cannot_pass(tmp_path, content):
    if content:
        (tmp_path / "checks.json").write_text(content)
    cluster = SimpleNamespace(
        name="lab",
        stage="networked",
        record=SimpleNamespace(goal="networked", started=True),
        provider=SimpleNamespace(site=SimpleNamespace(folder=tmp_path)),
    )
    with pytest.raises(HostError, match="node checks"):
        LiveDiagnosis(lambda: cluster, None).finish_checks()


@pytest.fixture
def blamed(tmp_path, monkeypatch):
    """Gives whom a run blames for a failure of that cluster."""
    monkeypatch.setenv("BOOTGATE_CACHE", str(tmp_path))
    # Or it would read again all that earlier tests took from the real cache.
    monkeypatch.setattr(store, "_used", set())

    def after(failure, cluster=None, free=1e12):
        monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=free))
        run = Run(RunSettings(out=tmp_path))
        run.manager.cluster = cluster
        run.problems.broke(ClusterError(failure))
        run.problems.rule_out_the_host()
        return next(blame for blame, _ in run.problems.all())

    return after


@pytest.mark.parametrize(("free", "culprit"), [(0, "host"), (1e12, "cluster")])
def test_a_disks_first_boot_is_not_blamed_for_a_full_cache(blamed, free, culprit):
    assert blamed("the disk does not boot", free=free) == culprit


@pytest.mark.parametrize("in_containers", [True, False])
@pytest.mark.parametrize(
    ("id_", "evidence", "shared"),
    [
        ("module-missing", "", True),
        ("needs-a-machine", "", True),
        ("kubelet-exits", "inotify_init: too many open files", True),
        ("addon-exits", "failed to create fsnotify watcher: too many open files", True),
        ("kubelet-exits", "inotify_add_watch /a: no space left on device", True),
        ("kubelet-exits", "inotify_add_watch /a: no such file or directory", False),
        ("kubelet-exits", "accept: too many open files", False),
    ],
)
def test_the_kernel_of_container_nodes_is_the_hosts(
    blamed, monkeypatch, id_, evidence, shared, in_containers
):
    monkeypatch.setattr(
        LiveDiagnosis, "findings", [Finding(id=id_, summary="", evidence=[evidence])]
    )
    for look in ("_has_restarted", "_is_full", "_rule_out_task_limits"):
        monkeypatch.setattr(host_faults, look, lambda *_: False)
    cluster = Mock(nodes=[])
    cluster.provider.site.engine = Mock() if in_containers else None
    assert blamed("a test failed", cluster) == ("host" if shared and in_containers else "cluster")


@pytest.mark.parametrize(("free", "culprit"), [(14, "host"), (16, "cluster")])
def test_disk_pressure_is_the_hosts_if_default_thresholds_would_act(
    blamed, monkeypatch, free, culprit
):
    finding = Finding(id="node-pressure", summary="the node has DiskPressure")
    monkeypatch.setattr(LiveDiagnosis, "findings", [finding])
    monkeypatch.setattr(containers, "names", lambda *_: ["worker"])
    for look in ("_has_restarted", "_rule_out_task_limits"):
        monkeypatch.setattr(host_faults, look, lambda *_: False)
    cluster = Mock(nodes=[])
    cluster.provider.site.engine.run.return_value.stdout = f"{free}000000 100000000 4096\n"
    assert blamed("a test failed", cluster) == culprit


@pytest.mark.parametrize(("tasks", "reason"), [(82, "limit of 82 tasks"), (40, "fork/exec")])
def test_a_command_that_cannot_fork_is_put_down_to_the_task_limit(
    tmp_path, monkeypatch, tasks, reason
):
    (tmp_path / "pids.max").write_text("82")
    (tmp_path / "pids.current").write_text(str(tasks))
    monkeypatch.setattr(containers, "names", lambda *_: ["worker"])
    monkeypatch.setattr(containers, "cgroups_of", lambda *_: [tmp_path])
    run = Run(RunSettings(out=tmp_path))
    run.manager.cluster = Mock(nodes=[])
    run.problems.broke(HostError("fork/exec /bin/sh: resource temporarily unavailable"))
    run.problems.rule_out_the_host()
    decided, why = verdict.decide([], list(run.problems.all()))
    assert decided == "error"
    assert reason in why


@pytest.mark.parametrize(
    ("where", "limit", "now", "peak", "reached"),
    [
        ("slice/node", 500, 100, 500, True),
        ("slice/node", 500, 400, 499, False),
        ("slice/node", "max", 400, 500, False),
        ("slice", 500, 400, 500, True),
        ("slice", 500, 100, 500, False),
        ("slice", 500, 500, None, True),
        ("slice/node/kubepods", 500, 500, 500, False),
    ],
)
def test_a_task_limit_at_or_above_a_node_is_the_hosts(tmp_path, where, limit, now, peak, reached):
    folder = tmp_path / where
    folder.mkdir(parents=True)
    for name, value in {"max": limit, "current": now, "peak": peak}.items():
        if value:
            (folder / f"pids.{name}").write_text(f"{value}\n")
    found = cgroups.reached_task_limit(tmp_path / "slice/node")
    assert found == ((folder, limit) if reached else None)
