"""Whole runs. They count and kill, so they get engines of their own."""

import os
from contextlib import closing
from unittest import mock

import leftovers
import pytest
from lab import BUILT, Lab
from sealed_engine import scratch_cache, sealed_engine

from bootgate.artifacts import images
from bootgate.core.converge import converge
from bootgate.machines.engine import open_engine, private


@pytest.fixture(scope="package")
def stocked():
    """A cache whose engine has the node image. A copy is quicker than a build."""
    if obstacle := private.obstacle():
        pytest.skip(obstacle)
    with scratch_cache(shared=BUILT) as cache:
        archive = cache / "node.tar"
        with (
            mock.patch.dict(os.environ, BOOTGATE_IMAGE_SOURCE="packages"),
            open_engine("private") as usual,
        ):
            image = images.ImageResolver(images.Request(), usual, usual.arch).node_image()
            usual.run("save", "--output", archive, image.boot_ref, timeout=600)
        with sealed_engine(cache) as engine:
            engine.run("load", "--input", archive, timeout=600)
        archive.unlink()
        yield cache


@pytest.fixture(autouse=True)
def _host_stays_as_it_is(stocked):
    before = leftovers.host_settings()
    yield
    assert leftovers.host_settings() == before


@pytest.fixture
def lab(stocked, tmp_path):
    """For runs on the private engine."""
    with closing(Lab(stocked, tmp_path)) as made:
        yield made
    if any(stocked.glob("clusters/*")):
        for folder in stocked.glob("clusters/*"):
            made.start("down", "--name", folder.name).process.wait()


@pytest.fixture
def nothing_is_left(lab):
    def check():
        converge(lab.is_clean(), timeout=5)
        with sealed_engine(lab.cache) as engine:
            assert leftovers.in_engine(engine) == []

    return check
