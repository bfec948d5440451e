"""Which tests a profile's add-ons make, and where jobs and shards put them."""

import pytest

from bootgate.core import paths
from bootgate.runner import marks, split

PLUGINS = "-p", "bootgate.plugin.hooks", "-p", "no:pytest11.testinfra", "-c", "/dev/null"
# By a test of an add-on, one that needs the same fault.
SHARING = {
    "test_addon_outlasts_a_killed_daemon[kubelet-one]": "from_a_killed_daemon[kubelet]",
    "test_addon_outlasts_scheduled_jobs[two]": "test_scheduled_jobs_do_pods_no_harm",
    "test_addon_is_back_after_a_reboot[all-power-cut-two]": "failed_after_a_reboot[all-power-cut]",
}


def collect(pytester, addons):
    pytester.makefile(".yaml", p=f"provider: kind\ncni: flannel\naddons: {addons}", one="", two="")
    options = "--bootgate-suite=full", "--bootgate-profile=p.yaml"
    _, recorder = pytester.inline_genitems(*PLUGINS, *options, paths.SCENARIOS)
    return recorder.getcall("pytest_collection_finish").session.items


def test_profile_without_addons_has_no_test_of_one(pytester):
    names = [marks.identify(item) for item in collect(pytester, "[]")]

    assert len(names) > 100
    assert [name for name in names if name.startswith("test_addons.py")] == []


@pytest.mark.parametrize("share_out", [split.into, split.shards])
def test_addons_test_is_on_the_cluster_that_has_its_fault(pytester, share_out):
    items = collect(pytester, "[{manifest: one.yaml}, {manifest: two.yaml}]")

    parts = [[marks.identify(item) for item in part] for part in share_out(8, items)]

    for ours, other in SHARING.items():
        (part,) = (part for part in parts if f"test_addons.py::{ours}" in part)
        assert any(name.endswith(other) for name in part)
