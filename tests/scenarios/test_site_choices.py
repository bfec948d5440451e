"""Scenarios on a stand-in for a node whose site has chosen other settings than the usual."""

import runpy
import shutil
import subprocess
import sys
from pathlib import Path
from unittest import mock

import pytest

from bootgate.core import events, paths, process
from bootgate.kube.errors import ApiError
from bootgate.node.base import NodeHost

OWN_RESOLVER = """
echo '[Service]
ExecStart=sh -c "echo nameserver 192.0.2.53 >/etc/resolv.conf"' >site-dns.service
systemctl --quiet add-wants multi-user.target site-dns.service
"""
OWN_PROXY = """
mkdir -p ../system.conf.d
echo '[Manager]
DefaultEnvironment=HTTPS_PROXY=http://192.0.2.80:3128
DefaultEnvironment=NO_PROXY=10.0.0.0/8,172.16.0.0/12,192.168.0.0/16' >../system.conf.d/site.conf
"""


def scenario(file, name, **stand_ins):
    """It waits for nothing."""
    with mock.patch.object(sys, "path", [str(paths.SCENARIOS), *sys.path]):
        test = runpy.run_path(str(paths.SCENARIOS / f"{file}.py"))[name]

    def run(*args):
        with mock.patch.dict(test.__globals__, {"converge": mock.Mock()} | stand_ins):
            test(*args)

    return run


def cluster_with(**settings):
    cluster = mock.MagicMock(nodes=[mock.MagicMock()])
    cluster.api.ask_kubelet.return_value = {"kubeletconfig": settings}
    return cluster


@pytest.fixture
def gaps():
    """What the report would list as not covered, with the reasons."""
    found = {}

    def note(event):
        if event.kind == "not-covered":
            found[event.name] = event.detail

    with events.listening(note):
        yield found


@pytest.mark.parametrize(
    ("size", "period", "is_filled", "is_moved"),
    [
        ("10Mi", "2m0s", True, False),
        ("1Gi", "10s", False, True),
        ("-1", "10s", False, False),
        ("10Mi", "1h0m0s", False, False),
    ],
)
def test_log_rotation_is_tried_as_far_as_it_can_be(gaps, size, period, is_filled, is_moved):
    pod = mock.MagicMock()
    run = scenario(
        "test_streams",
        "test_logs_go_on_after_rotation",
        apps=lambda _: [pod],
        inspect=mock.MagicMock(),
    )

    run(cluster_with(containerLogMaxSize=size, containerLogMonitorInterval=period))

    assert any(call.args == ("filler",) for call in pod.container().say.mock_calls) == is_filled
    assert pod.node.shell.run.called == is_moved
    assert bool(gaps) != is_filled


@pytest.mark.parametrize(
    ("period", "seconds"), [("1m0s", 120), ("10s", 120), ("3m0s", 300), ("24h0m0s", 600)]
)
def test_mirror_pod_has_until_the_kubelets_next_sync(period, seconds):
    converge = mock.Mock()
    show = scenario("steps", "show_reachable_and_under_policy", converge=converge)

    show(cluster_with(syncFrequency=period), mock.Mock())

    assert converge.call_args.kwargs["timeout"] == seconds


@pytest.fixture
def handler_check(tmp_path):
    """This containerd is a shell in beside/, and has on-path/ as its PATH."""
    for name in ("beside", "on-path", "elsewhere"):
        (tmp_path / name).mkdir()
    program = shutil.copy("/bin/sh", tmp_path / "beside/sh")

    def shell(script, *words, **options):
        script = f"IMAGE_PATH=$PATH; {script}"
        return process.run(["sh", "-c", script, "sh", *words], timeout=30, **options)

    def check(**handler):
        worker = mock.MagicMock()
        worker.containerd.pid, worker.shell.run = containerd.pid, shell
        worker.exists = lambda name: NodeHost.exists(worker, name)
        configured = {"defaultRuntimeName": "runc", "runtimes": {"spin": handler}}
        worker.runtime.query.return_value = {"config": {"containerd": configured}}
        scenario("test_enabled", "test_every_runtime_handler_can_be_used")(mock.Mock(), worker)

    environment = {"PATH": str(tmp_path / "on-path")}
    with subprocess.Popen([program], stdin=subprocess.PIPE, env=environment) as containerd:
        yield check


@pytest.mark.parametrize(
    ("folder", "named_by"),
    [
        ("beside", ""),
        ("on-path", ""),
        ("elsewhere", "runtimeType"),
        ("elsewhere", "runtimePath"),
    ],
)
def test_shim_is_looked_for_where_containerd_looks(handler_check, tmp_path, folder, named_by):
    shim = tmp_path / folder / "containerd-shim-spin-v2"
    handler = {"runtimeType": "io.containerd.spin.v2"} | ({named_by: str(shim)} if named_by else {})

    with pytest.raises(AssertionError, match="lacks its shim"):
        handler_check(**handler)
    shim.touch(0o644)
    with pytest.raises(AssertionError, match="lacks its shim"):
        handler_check(**handler)
    shim.chmod(0o755)
    handler_check(**handler)


@pytest.mark.parametrize("gates", [None, {"ExecProbeTimeout": True}, {"ExecProbeTimeout": False}])
def test_exec_probe_may_hang_only_where_the_site_says_so(gaps, gates):
    cluster, is_off = cluster_with(featureGates=gates), gates == {"ExecProbeTimeout": False}

    scenario("test_probes", "test_exec_probe_that_hangs_counts_as_failed")(cluster, mock.Mock())

    assert (cluster.start_pod.called, bool(gaps)) == (not is_off, is_off)


def test_exec_probe_is_tried_on_a_kubelet_that_shows_no_settings(gaps):
    cluster = cluster_with()
    cluster.api.ask_kubelet.side_effect = ApiError(405, "Debug endpoints are disabled.")

    scenario("test_probes", "test_exec_probe_that_hangs_counts_as_failed")(cluster, mock.Mock())

    assert (cluster.start_pod.called, gaps) == (True, {})


@pytest.mark.parametrize(
    ("daemon", "mounted", "is_excused"),
    [
        ("kubelet", "/data/kubelet", True),
        ("kubelet", "/var/lib/kubelet", True),
        ("kubelet", "/run/containerd", False),
        ("containerd", "/data/kubelet", False),
    ],
)
def test_addon_may_restart_with_a_kubelet_whose_folder_is_moved(daemon, mounted, is_excused):
    addon = mock.Mock(mounts=lambda folder: folder == mounted)
    run = scenario(
        "test_addons",
        "test_addon_outlasts_a_killed_daemon",
        kubelet_folders=lambda _: {"worker": {"kubelet": "/data/kubelet"}},
    )

    run(mock.Mock(addons={"driver": addon}), mock.Mock(), "driver", daemon)

    assert addon.excuse_restarts.called == is_excused


def test_storage_limit_that_is_not_counted_is_not_covered(gaps):
    run = scenario("test_limits", "test_pod_that_outgrows_its_storage_limit_is_evicted")

    run(cluster_with(localStorageCapacityIsolation=True))
    assert not gaps
    run(cluster_with(localStorageCapacityIsolation=False))
    assert list(gaps) == ["ephemeral-storage limits"]


def test_cpu_limit_that_is_not_enforced_is_not_covered(gaps):
    run = scenario(
        "test_limits",
        "test_cpu_limits_and_requests_are_as_configured",
        limited=lambda _: [mock.Mock()],
        cgroup=mock.Mock(side_effect=[["1"], ["3"]]),
    )

    run(cluster_with(cpuCFSQuota=False))

    assert list(gaps) == ["CPU limits"]


@pytest.mark.parametrize(
    ("most", "memory", "instances", "reason"),
    [
        (110, "8Gi", 1280, ""),
        (250, "8Gi", 1280, ""),
        (20, "1Gi", 128, ""),
        (110, "8Gi", 128, "21 pods, which is set by this host's inotify instances"),
        (110, "2Gi", 1280, "42 pods, which is set by its memory"),
    ],
)
def test_limit_that_keeps_a_node_from_being_filled_is_listed(gaps, most, memory, instances, reason):
    cluster, node = cluster_with(), mock.Mock()
    cluster.api.get.return_value = {"status": {"allocatable": {"pods": most, "memory": memory}}}
    node.shell.read.return_value = instances

    scenario("test_full_node", "room")(cluster, node)

    assert list(gaps.values()) == ([f"it is filled to {reason}"] if reason else [])


@pytest.mark.real
@pytest.mark.long
def test_image_with_unusual_choices_passes_and_lists_what_they_rule_out(lab):
    setup = Path(__file__).with_name("sound-choices.sh")
    chosen = "after_rotation or scheduled_jobs or lasting_fault"

    run = lab.start("run", "--node-setup", setup, "--", "-k", chosen).exits(0)

    listed = {each["what"] for each in run.report["not_covered"]}
    assert {"log rotation", "the cron job /etc/cron.d/tidy:1"} <= listed
    assert "the cron job /etc/cron.d/tidy:2" not in listed
    assert "ahead of its time" not in run.output


@pytest.mark.real
@pytest.mark.long
def test_job_that_does_harm_beside_its_upkeep_is_named(lab):
    setup = lab.write(
        "tidy.sh",
        """#!/bin/sh -e
        cd /etc/systemd/system; mkdir -p /etc/cron.d
        printf '[Service]\\nExecStart=sleep infinity\\n' >cron.service
        systemctl --quiet add-wants multi-user.target cron.service
        echo '@daily root apt-get clean && find /var/log -mtime +7 -delete' >/etc/cron.d/tidy
        printf '#!/bin/sh\\nexit 100\\n' | install /dev/stdin /usr/bin/apt-get
        """,
    )
    chosen = "--profile", "one-node.yaml", "--", "-k", "scheduled_jobs_do_pods"

    run = lab.start("run", "--node-setup", setup, *chosen).exits(1)

    assert "after /etc/cron.d/tidy:1 had run" in run.output


@pytest.mark.real
@pytest.mark.long
@pytest.mark.parametrize("script", [OWN_RESOLVER, OWN_PROXY], ids=["resolver", "proxy"])
def test_node_with_its_sites_resolver_or_proxy_joins_a_kind_cluster(lab, script):
    setup = lab.write("site.sh", f"cd /etc/systemd/system{script}")

    run = lab.start("run", "--node-setup", setup, "--jobs=1", "--", "-k", "test_reboot").exits(0)

    assert any("in place of kind's name" in each for each in run.report["added"])
