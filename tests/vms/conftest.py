from contextlib import closing

import pytest
from lab import BUILT, Lab
from sealed_engine import scratch_cache

from bootgate.artifacts.images import disks
from bootgate.config.versions import pins
from bootgate.core.converge import converge
from bootgate.machines.engine import open_engine

# bootgate runs those, on a machine.
collect_ignore = ["inside"]


@pytest.fixture(scope="session")
def plain():
    with open_engine("auto") as engine:
        return disks.plain(engine, str(pins()["default_kubernetes"]))


@pytest.fixture
def lab(tmp_path):
    """Its cache has a name that would break any QEMU option or ssh setting that it got into."""
    with scratch_cache("a,b %h", BUILT) as cache, closing(Lab(cache, tmp_path)) as made:
        made.write("one.yaml", "provider: kubeadm\ncni: flannel\nworkers: 0\n")
        try:
            yield made
            converge(made.is_clean(), timeout=5)
        finally:
            made.close()
            made.start("clean").process.wait()
