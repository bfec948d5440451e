"""The known-good image that is booted before an unexplained failure counts against an image."""

from types import SimpleNamespace

import pytest

from bootgate import images
from bootgate.cluster import lifecycle
from bootgate.errors import HostError
from bootgate.plugin.pool import Pool
from bootgate.profile.options import ClusterOptions


@pytest.fixture
def booted_after(monkeypatch):
    """Gives the options of the clusters that are tried after a failure with these."""
    tried = []

    def refuse(options):
        tried.append(options)
        raise HostError("no cluster here")

    def fail(options):
        pool = Pool(settings=None)
        record = SimpleNamespace(options=options)
        pool.cluster = SimpleNamespace(record=record, profile=ClusterOptions().resolve())
        assert not pool.control_boots("no-cni")
        return tried

    monkeypatch.setattr(lifecycle, "new", refuse)
    monkeypatch.setattr(images, "is_complete", lambda _: True)
    return fail


def test_an_image_is_never_its_own_control(booted_after, tmp_path):
    assert not booted_after(ClusterOptions())
    assert not booted_after(ClusterOptions("own.yaml", assets=tmp_path))


def test_the_control_is_the_same_assets_without_the_users_changes(booted_after, tmp_path):
    changed = ClusterOptions("own.yaml", node_setup=tmp_path / "setup.sh", assets=tmp_path)

    assert booted_after(changed) == [ClusterOptions("own.yaml", assets=tmp_path)]
