"""The profile keys with which bootgate plays the site's part."""

import pytest

from bootgate.artifacts.images import ImageResolver, Request, archives, layers
from bootgate.config import profile
from bootgate.core.errors import UsageError


@pytest.fixture
def images_of(tmp_path, monkeypatch):
    monkeypatch.setenv("BOOTGATE_CACHE", str(tmp_path / "cache"))

    def load(*names, arch="amd64"):
        layer = layers.write(tmp_path / "layer", {"hello": b"hello"})
        archives.assemble(tmp_path / "app.tar", names, [layer], arch, ["/hello"])
        (tmp_path / "lab.yaml").write_text("provider: kind\ncni: flannel\npodImages: app.tar")
        (given,) = profile.load(str(tmp_path / "lab.yaml")).pod_images
        return ImageResolver(Request(), None, "amd64").own_images(given)

    return load


def test_an_archive_beside_the_profile_gives_its_image_under_every_name(images_of):
    images = images_of("shop/app:1", "localhost/app:dev")

    assert list(images) == ["shop/app:1", "localhost/app:dev"]
    assert len({image.digest for image in images.values()}) == 1


@pytest.mark.parametrize(("names", "arch"), [((), "amd64"), (("app:1",), "arm64")])
def test_an_archive_that_no_pod_could_use_is_refused(images_of, names, arch):
    with pytest.raises(UsageError, match="holds no named image for amd64"):
        images_of(*names, arch=arch)


def test_a_missing_archive_is_refused(tmp_path):
    (tmp_path / "lab.yaml").write_text("provider: kind\ncni: flannel\npodImages: [a:1, app.tar]")

    with pytest.raises(UsageError, match=r"app\.tar is missing"):
        profile.load(str(tmp_path / "lab.yaml"))
