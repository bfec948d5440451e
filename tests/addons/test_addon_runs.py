"""On a real cluster, each add-on that the image breaks fails its own test, and no other does."""

import tarfile
from contextlib import closing

import pytest
import yaml
from lab import Lab

from bootgate.core import paths
from selftest.prove.catalogue import users_addons
from selftest.prove.model import KnownFault

pytestmark = [pytest.mark.real, pytest.mark.long]
FAULTS = [each for each in vars(users_addons).values() if isinstance(each, KnownFault)]


@pytest.fixture
def lab(tmp_path):
    with closing(Lab(paths.cache(), tmp_path)) as made:
        yield made


def published(folder):
    for file in filter(lambda each: each.is_file(), folder.rglob("*")):
        if not tarfile.is_tarfile(file):
            yield file.name, file.read_bytes()
            continue
        with tarfile.open(file) as bundle:
            yield from ((m.name, bundle.extractfile(m).read()) for m in bundle if m.isfile())


def test_one_image_with_every_fault(lab):
    addons = [fault.boot.profile["addons"][0] for fault in FAULTS]
    profile = {"provider": "kind", "cni": "flannel", "addons": addons}
    lab.write("profile.yaml", yaml.safe_dump(profile))
    lab.write("setup.sh", "\n".join(fault.boot.script for fault in FAULTS))
    wanted = [
        catcher if "[" in catcher else f"{catcher}[{addon['name']}]"
        for fault, addon in zip(FAULTS, addons, strict=True)
        for catcher in fault.catchers
    ]
    sound = ["test_addon_becomes_ready[swept]", "test_addon_becomes_ready[forgotten]"]

    run = lab.start(
        *("run", "--profile=profile.yaml", "--node-setup=setup.sh", "--jobs=1"),
        *("--", "-k", " or ".join([*wanted, *sound])),
    ).exits(1)

    outcomes = {test["id"].partition("::")[2]: test["outcome"] for test in run.report["tests"]}
    assert outcomes == dict.fromkeys(wanted, "failed") | dict.fromkeys(sound, "passed")
    assert "has no folder /run/homeless" in run.report["findings"][0]["summary"]
    assert "has no folder /run/forgotten" in run.output
    results = published(lab.folder / "results")
    assert [name for name, content in results if b"unpublished-" in content] == []
