import pytest


@pytest.fixture(autouse=True)
def no_public_registry(monkeypatch):
    monkeypatch.setenv("BOOTGATE_IMAGE_SOURCE", "packages")
    monkeypatch.delenv("CI", raising=False)
