"""Skew is refused before any image is built in vain."""

from types import SimpleNamespace

import pytest

from bootgate.cluster import node_images
from bootgate.cluster.record import Record
from bootgate.config.profile.options import ClusterOptions
from bootgate.core.errors import UsageError


def test_a_named_image_is_looked_at_before_a_version_is_built(tmp_path):
    (profile := tmp_path / "mixed.yaml").write_text(
        "provider: kubeadm\ncni: flannel\nnodes:\n"
        "- {role: control-plane, kubernetes: 1.30}\n- {role: worker, image: 'my-node:new'}\n"
    )
    options, asked = ClusterOptions(str(profile)), []

    def image(wanted):
        asked.append(wanted.image)
        return SimpleNamespace(kubernetes="1.34.3")

    record = Record(name="mixed", profile=options.resolve(of_any_image=True), options=options)
    with pytest.raises(UsageError, match="must not be newer than the API server"):
        node_images.choose(record, SimpleNamespace(group=SimpleNamespace(image=image)))

    assert asked == ["my-node:new"]
