"""A node goes even when a pod's cgroup was left frozen."""

from contextlib import closing

import pytest
from lab import Lab

from bootgate.core import paths
from bootgate.machines.engine import cgroups

FREEZE = """
cd /sys/fs/cgroup/freezer && mkdir stuck
setsid sleep 600 </dev/null >/dev/null 2>&1 &
echo $! >stuck/cgroup.procs && echo FROZEN >stuck/freezer.state
"""


def test_only_what_is_frozen_below_our_cgroups_is_thawed(tmp_path):
    for folder in ("ours", "ours/pod", "theirs"):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "freezer.state").write_text("FROZEN\n")
    assert cgroups.thaw([tmp_path / "ours", tmp_path / "gone"]) == []
    assert (tmp_path / "ours/pod/freezer.state").read_text() == "THAWED"
    assert (tmp_path / "theirs/freezer.state").read_text() == "FROZEN\n"


@pytest.mark.real
@pytest.mark.long
@pytest.mark.skipif(cgroups.version() != 1, reason="on cgroup v2 a frozen process can be killed")
def test_down_removes_a_node_with_a_frozen_cgroup(tmp_path):
    (tmp_path / "one.yaml").write_text("provider: kubeadm\ncni: flannel\nworkers: 0\n")
    name = "--name=frozen-cgroup"
    with closing(Lab(paths.cache(), tmp_path)) as lab:

        def succeeds(*words):
            return lab.start(*words).process.wait() == 0

        try:
            assert succeeds("up", name, f"--profile={tmp_path}/one.yaml", "--stage=standalone")
            assert succeeds("exec", name, "control-plane", "--", "sh", "-ec", FREEZE)
        finally:
            assert succeeds("down", name)
