"""A node pulls images, and keeps the one that it cannot do without."""

import pytest

from bootgate.testing import (
    ClusterError,
    Registry,
    converge,
    each,
    expect,
    keeps_its_pause_image,
    pull_settings_are_usable,
)

pytestmark = pytest.mark.overlap


@pytest.mark.parametrize(
    "private",
    [pytest.param(False, id="public"), pytest.param(True, id="private", marks=pytest.mark.smoke)],
)
def test_node_pulls_an_image_and_runs_it(cluster, private):
    """A node fetches and unpacks every layer, with a pull secret where the registry wants one."""

    def pull(node):
        registry = Registry(cluster.api, node, private=private)
        if private:
            with pytest.raises(ClusterError, match=r"(?i)authoriz|credentials"):
                node.runtime.crictl("pull", registry.image)

        pod = registry.start_pod()

        converge(pod.answers(), pod.is_running())
        pid = node.runtime.query("inspect", pod.running()[0].id)["info"]["pid"]
        files = set(node.file(f"/proc/{pid}/root/").listdir())
        assert files & {"added", "removed"} == {"added"}, "the upper layer was not applied"

    each(pull, {cluster.worker, cluster.control_plane})


@pytest.mark.smoke
@pytest.mark.canary("ctr")
def test_mirror_and_credential_settings_are_usable(cluster):
    """containerd reads the image's registry settings; its logins and credential providers load."""
    each(lambda node: expect(pull_settings_are_usable(node)), cluster.nodes)


@pytest.mark.canary
def test_pause_image_is_safe_from_garbage_collection(cluster):
    """The kubelet is told to spare the pause image, without which no pod starts."""
    expect(*(keeps_its_pause_image(cluster, node) for node in cluster.nodes))
