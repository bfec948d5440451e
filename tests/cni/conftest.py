import os
from pathlib import Path

import pytest


@pytest.fixture(autouse=True)
def no_public_registry(monkeypatch):
    monkeypatch.setenv("BOOTGATE_IMAGE_SOURCE", "packages")


@pytest.fixture
def calico():
    if not (folder := os.environ.get("CALICO_ASSETS")):
        pytest.skip("set CALICO_ASSETS to a folder with Calico's manifest and image archives")
    return Path(folder).absolute()
