"""A profile's `nodes`, those of a kindConfig, and the version skew between them."""

import json

import pytest

from bootgate.cluster import node_images
from bootgate.cluster.record import Record
from bootgate.config.profile import Profile
from bootgate.config.profile.options import ClusterOptions
from bootgate.core.errors import UsageError

PLANE, WORKER = {"role": "control-plane"}, {"role": "worker"}


@pytest.fixture
def resolve(tmp_path):
    def resolve(keys, kind_nodes=None, **flags):
        if kind_nodes:
            (tmp_path / "kind.yaml").write_text(
                json.dumps({"kind": "Cluster", "nodes": kind_nodes})
            )
            keys = {"provider": "kind", "kindConfig": "kind.yaml"} | keys
        file = tmp_path / "own.yaml"
        file.write_text(json.dumps({"provider": "kubeadm", "cni": "flannel"} | keys))
        return ClusterOptions(str(file), **flags).resolve()

    return resolve


def test_the_counts_follow_and_control_planes_come_first(resolve):
    profile = resolve({"nodes": [WORKER | {"image": "my:old"}, PLANE, WORKER]}, image="my:new")
    assert (profile.control_planes, profile.workers, profile.image) == (1, 2, "my:new")
    assert [node.image for node in profile.node_specs] == [None, "my:old", None]
    assert Profile.model_validate_json(profile.model_dump_json()).nodes == profile.nodes


@pytest.mark.parametrize(
    ("keys", "flags", "said"),
    [
        ({"nodes": []}, {}, "the list is empty"),
        ({"nodes": [WORKER]}, {}, "one node needs `role: control-plane`"),
        ({"nodes": [PLANE], "workers": 2}, {}, "nodes lists 0"),
        ({"nodes": [PLANE | {"imagee": "x"}]}, {}, "did you mean image"),
        ({"nodes": [PLANE, PLANE], "provider": "kind"}, {}, "needs `provider: kubeadm`"),
        ({"nodes": [PLANE | {"kubernetes": "1.34"}]}, {"image": "my:new"}, "would run on none"),
        ({"loadBalancer": True, "controlPlaneEndpoint": "lb"}, {}, "your own load balancer"),
    ],
)
def test_nodes_that_cannot_be_had_are_refused(resolve, keys, flags, said):
    with pytest.raises(UsageError, match=said):
        resolve(keys, **flags)


def test_a_kind_config_gives_each_node_its_image(resolve):
    profile = resolve({}, [PLANE, WORKER | {"image": "my:old"}, WORKER])
    assert [node.image for node in profile.node_specs] == [None, "my:old", None]


def test_one_image_on_every_kind_node_is_the_image_under_test(resolve):
    nodes = [PLANE | {"image": "my:old"}, WORKER | {"image": "my:old"}]
    assert resolve({}, nodes).image == "my:old"
    replaced = resolve({}, nodes, image="my:new")
    assert (replaced.image, [node.image for node in replaced.nodes]) == ("my:new", [None, None])


@pytest.mark.parametrize(
    ("planes", "worker", "rule"),
    [
        (["1.34"], "1.31.4", None),
        (["1.34.0"], "1.34.3", None),
        (["1.34", "1.33"], "1.31", None),
        (["1.33"], "1.34", "must not be newer than the API server"),
        (["1.34", "1.33"], "1.34", "must not be newer than the API server"),
        (["1.34"], "1.30", "at most 3 minor versions older"),
        (["1.25"], "1.22", "before 1.25 may be at most 2"),
        (["1.34", "1.32"], "1.32", "within one minor version"),
    ],
)
def test_unsupported_skew_is_refused_with_its_rule(resolve, planes, worker, rule):
    nodes = [*(PLANE | {"kubernetes": each} for each in planes), WORKER | {"kubernetes": worker}]
    record = Record(name="x", profile=resolve({"nodes": nodes}), options=ClusterOptions())
    if rule:
        with pytest.raises(UsageError, match=rule):
            node_images.refuse_declared_skew(record)
    else:
        node_images.refuse_declared_skew(record)
