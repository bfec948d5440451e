"""Image archives in an --assets folder that was made by hand."""

import pytest

from bootgate.artifacts.images import ImageResolver, Request, archives, layers
from bootgate.core.errors import HostError, UsageError

CALICO = "quay.io/calico/node:v3.31.7"


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("BOOTGATE_CACHE", str(tmp_path / "cache"))
    (tmp_path / "assets/images").mkdir(parents=True)
    return tmp_path / "assets"


def put(folder, file, *names, arch="amd64"):
    layer = layers.write(folder.parent / "layer", {"hello": file.encode()})
    return archives.assemble(folder / file, names, [layer], arch, ["/hello"])


def resolver_from(folder, **more):
    return ImageResolver(Request(assets=folder, **more), None, "amd64")


@pytest.mark.parametrize(
    ("file", "names"),
    [
        ("a.tar", [CALICO]),
        ("a.tar", ["calico/node:latest"]),
        ("a.tar", ["localhost/calico-dev/node:dev"]),
        ("node.tar", []),
        ("images/calico-node.tar", ["mine:1"]),
    ],
)
def test_an_image_is_known_by_its_name_or_by_its_files(folder, file, names):
    image_id = put(folder, file, *names)
    put(folder, "typha.tar", "calico/typha:latest")
    resolver = resolver_from(folder)

    assert resolver.pod_image(CALICO).digest == image_id
    assert resolver.unused_archives() == [folder / "typha.tar"]


def test_the_closest_name_wins_and_a_replacement_beats_it(folder):
    far, exact = put(folder, "node.tar", "mine/node:1"), put(folder, "b.tar", CALICO)
    assert resolver_from(folder).pod_image(CALICO).digest == exact

    replacements = (("node", str(folder / "node.tar")),)
    assert resolver_from(folder, replacements=replacements).pod_image(CALICO).digest == far


def test_two_that_fit_equally_are_refused(folder):
    put(folder, "a.tar", "calico/node:a")
    put(folder, "b.tar", "calico/node:b")
    with pytest.raises(UsageError, match=r"a\.tar and .*b\.tar could each be"):
        resolver_from(folder).pod_image(CALICO)


def test_a_node_image_is_not_taken_for_calicos(folder):
    put(folder, "node.tar", "kindest/node:v1.34.3")
    with pytest.raises(HostError, match="cannot be had"):
        resolver_from(folder).pod_image(CALICO)


def test_another_architecture_is_refused(folder):
    put(folder, "node.tar", CALICO, arch="arm64")
    with pytest.raises(UsageError, match="built for arm64, but the nodes are amd64"):
        resolver_from(folder).pod_image(CALICO)


def test_loose_images_go_into_a_complete_folder(folder, tmp_path):
    image_id = put(folder, "node.tar")
    resolver = resolver_from(folder)
    resolver.pod_image(CALICO)

    resolver.export(tmp_path / "complete")

    assert resolver_from(tmp_path / "complete").pod_image(CALICO).digest == image_id
