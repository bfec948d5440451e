"""The known-good image that is booted before an unexplained failure counts against an image."""

from contextlib import nullcontext
from types import SimpleNamespace

import pytest

from bootgate.artifacts import images
from bootgate.cluster import bootstrap, lifecycle
from bootgate.config.profile.options import ClusterOptions
from bootgate.core.errors import HostError
from bootgate.runner.cluster_manager import ClusterManager
from bootgate.runner.pace import Pace
from bootgate.runner.settings import RunSettings


@pytest.fixture
def booted_after(monkeypatch, tmp_path):
    """Gives the options of the clusters that are tried after a failure with these."""
    tried = []

    def refuse(options):
        tried.append(options)
        raise HostError("no cluster here")

    def fail(options):
        manager = ClusterManager(RunSettings(), Pace(), lambda: None)
        record = SimpleNamespace(options=options)
        manager.cluster = SimpleNamespace(record=record, profile=ClusterOptions().resolve())
        assert manager.host_is_in_doubt("no-cni")
        return tried

    monkeypatch.setenv("BOOTGATE_CACHE", str(tmp_path))
    monkeypatch.setattr(lifecycle, "new", refuse)
    monkeypatch.setattr(images, "is_complete", lambda _: True)
    return fail


def test_an_image_is_never_its_own_control(booted_after, tmp_path):
    assert not booted_after(ClusterOptions())
    assert not booted_after(ClusterOptions("own.yaml", assets=tmp_path))


def test_the_control_is_the_same_assets_without_the_users_changes(booted_after, tmp_path):
    changed = ClusterOptions("own.yaml", node_setup=tmp_path / "setup.sh", assets=tmp_path)

    assert booted_after(changed) == [ClusterOptions("own.yaml", assets=tmp_path)]


@pytest.fixture
def control(monkeypatch, tmp_path):
    """Gives the profile that is booted after a failure with these keys, if any is."""

    def after(keys, lacking=None, **options):
        booted = []

        def new(control):
            if control.resolve().cni == lacking:
                raise HostError("its images cannot be had")
            return nullcontext(control.resolve())

        monkeypatch.setattr(lifecycle, "new", new)
        monkeypatch.setattr(bootstrap, "gather", lambda _: None)
        monkeypatch.setattr(bootstrap, "advance", lambda profile, _: booted.append(profile))
        (tmp_path / "own.yaml").write_text(f"provider: kubeadm\n{keys}\n")
        own, manager = (
            ClusterOptions(str(tmp_path / "own.yaml"), **options),
            ClusterManager(RunSettings(), Pace(), lambda: None),
        )
        manager.cluster = SimpleNamespace(
            record=SimpleNamespace(options=own), profile=own.resolve()
        )
        assert manager.host_is_in_doubt("networked") != bool(booted)
        return booted[0] if booted else None

    monkeypatch.setenv("BOOTGATE_CACHE", str(tmp_path))
    return after


def test_the_control_asks_as_much_of_the_host_as_the_run(control):
    booted = control(
        "cni: calico\ncontrolPlanes: 3\nworkers: 7\nkubeProxyMode: nftables\nimage: mine"
    )
    assert (booted.cni, booted.node_count, booted.kube_proxy_mode) == ("calico", 10, "nftables")
    assert booted.image is None


def test_a_larger_cluster_of_the_pinned_image_is_not_its_own_control(control):
    assert control("cni: calico\nworkers: 9") is None
    assert control("cni: calico\nworkers: 9\npodSubnet: 10.1.0.0/16").workers == 9


def test_flannel_stands_in_only_for_a_cni_that_came_from_the_user(control):
    assert control("cni: calico", "calico", replace_images=("node=mine",)).cni == "flannel"
    assert control("cni: calico", "calico", image="mine") is None


def test_the_control_reaches_the_registries_as_the_run_does(control, tmp_path):
    (tmp_path / "ca.pem").write_text("a certificate")
    keys = "cni: flannel\nregistryMirror: mirror.example:5000\nregistryCa: ca.pem"

    booted = control(keys, image="mine")
    assert booted.registry_mirror == "mirror.example:5000"
    assert booted.registry_ca == tmp_path / "ca.pem"
    assert control(keys) is None
