"""What a host lacks for a build is named before anything is downloaded or compiled."""

from types import SimpleNamespace

import pytest

from bootgate.artifacts import store, system, tools
from bootgate.artifacts.images import packaged_node, packaged_pods
from bootgate.config.versions import Version
from bootgate.core.errors import HostError


def node_image(arch):
    builder = SimpleNamespace(engine=SimpleNamespace(arch=arch))
    packaged_node.build(builder, Version.parse("1.34.3"), packaged_node.Recipe("2.2.0"))


def pod_image(arch):
    packaged_pods.image("flannel", arch)


@pytest.mark.parametrize("build", [node_image, pod_image])
def test_all_missing_packages_are_named_first(build, monkeypatch, tmp_path):
    monkeypatch.setenv("BOOTGATE_CACHE", str(tmp_path))
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(system, "is_root", lambda: False)
    monkeypatch.setattr(store, "cached", lambda *_: pytest.fail("a build was started"))

    with pytest.raises(HostError, match=r"install .*mmdebstrap.*uidmap"):
        build(tools.host_arch())
