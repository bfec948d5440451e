import os
from contextlib import closing
from pathlib import Path

import pytest
from lab import Lab

from bootgate.core import paths


@pytest.fixture(autouse=True)
def no_public_registry(monkeypatch):
    monkeypatch.setenv("BOOTGATE_IMAGE_SOURCE", "packages")


@pytest.fixture
def lab(tmp_path):
    with closing(Lab(paths.cache(), tmp_path)) as made:
        yield made


@pytest.fixture
def calico():
    if not (folder := os.environ.get("CALICO_ASSETS")):
        pytest.skip("set CALICO_ASSETS to a folder with Calico's manifest and image archives")
    return Path(folder).absolute()
