"""The node checks, on a real image with several defects."""

import pytest

from bootgate.cluster import bootstrap, lifecycle
from bootgate.config.profile.options import ClusterOptions
from bootgate.inspection.live import node_checks

pytestmark = pytest.mark.real

DEFECTS = """
touch /etc/kubernetes/admin.conf
systemctl disable kubelet
printf '#!/bin/sh\\necho Kubernetes v1.99.0\\n' >/usr/local/bin/kubelet
chmod +x /usr/local/bin/kubelet
"""


def test_each_defect_is_named_before_any_boot(tmp_path):
    (tmp_path / "setup.sh").write_text(DEFECTS)
    with lifecycle.new(ClusterOptions(node_setup=tmp_path / "setup.sh")) as cluster:
        problems = node_checks.run(cluster).problems.values()
    failed = {each.finding.id for found in problems for each in found if each.fails}
    assert failed == {"leftover-state", "unit-not-enabled", "version-skew"}


@pytest.mark.long
@pytest.mark.parametrize("lost", [False, True])
def test_forwarding_that_no_file_sets_is_a_warning(tmp_path, lost):
    """The check is for machines, so the node is kept from saying that it is a container."""
    script = "ln -s /bin/false /usr/local/bin/systemd-detect-virt\n"
    (tmp_path / "setup.sh").write_text(script + "rm /etc/sysctl.d/50-kubernetes.conf\n" * lost)
    options = ClusterOptions(profile="kubeadm-flannel", node_setup=tmp_path / "setup.sh")
    with lifecycle.new(options) as cluster, cluster.scope.active():
        bootstrap.gather(cluster)
        bootstrap.advance(cluster, "standalone")
        problems = node_checks.run(cluster).problems["kernel"]
    fails = [each.fails for each in problems if each.finding.id == "sysctl-not-persistent"]
    assert fails == [False, False] * lost
