"""Which images a disk is given when it lacks the control plane's."""

from dataclasses import replace
from types import SimpleNamespace

from bootgate.artifacts.images import ImageResolver, NodeImage, Request
from bootgate.config.versions import Version

LISTED = ["registry.k8s.io/kube-apiserver:v1.34.3", "registry.k8s.io/coredns/coredns:v1.12.1"]
DISK = NodeImage("disk", "sha256:0", "named", Version.parse("1.34.3"), "", control_plane=LISTED)


def resolver(monkeypatch, source):
    monkeypatch.setenv("BOOTGATE_IMAGE_SOURCE", source)
    return ImageResolver(Request(), None, "amd64")


def test_a_disk_that_holds_them_is_given_none(monkeypatch):
    offline = resolver(monkeypatch, "packages")

    assert offline.with_control_plane(DISK) == DISK
    assert offline.lacking_images(DISK) == {}


def test_packages_never_stand_in_while_a_registry_answers(monkeypatch):
    bare = replace(DISK, lacking=LISTED)

    assert resolver(monkeypatch, "registry").with_control_plane(bare) == bare


def test_a_disk_that_lacks_only_an_add_on_keeps_its_own_control_plane(monkeypatch):
    partial, offline = replace(DISK, lacking=LISTED[1:]), resolver(monkeypatch, "packages")

    assert offline.with_control_plane(partial) == partial
    assert offline.lacking_images(partial) == {}


def test_machines_take_them_from_the_profiles_repository_under_kubeadms_names(monkeypatch):
    refs = resolver(monkeypatch, "packages").control_plane_refs(DISK, "site.example/k8s")

    assert refs == ["site.example/k8s/kube-apiserver:v1.34.3", "site.example/k8s/coredns:v1.12.1"]


def test_each_release_in_a_cluster_takes_its_own_from_the_profiles_repository():
    def kubeadm(*words, **_):
        version = words[-1].removeprefix("--kubernetes-version=")
        return SimpleNamespace(ok=True, stdout=f"site.example/kube-apiserver:{version}\n")

    shared = ImageResolver(Request(), SimpleNamespace(run=kubeadm), "amd64")

    for version in ("1.33.1", "1.34.3"):
        node = replace(DISK, kubernetes=Version.parse(version), boot_ref=f"node:v{version}")
        refs = shared.control_plane_refs(node, "site.example")
        assert refs == [f"site.example/kube-apiserver:v{version}"]
