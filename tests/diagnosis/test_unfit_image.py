"""The node checks, on a real image with several defects."""

import pytest

from bootgate.cluster import lifecycle
from bootgate.config.profile.options import ClusterOptions
from bootgate.diagnosis import checks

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
        problems = checks.run(cluster).problems.values()
    failed = {each.finding.id for found in problems for each in found if each.fails}
    assert failed == {"leftover-state", "unit-not-enabled", "version-skew"}
