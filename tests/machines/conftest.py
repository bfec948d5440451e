import pytest


@pytest.fixture(scope="module", autouse=True)
def packages_only():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("BOOTGATE_IMAGE_SOURCE", "packages")
        yield
