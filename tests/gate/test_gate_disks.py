"""What bootgate stands in for on a disk must not hide a change between two disks."""

import json
from pathlib import Path

import pytest
from stored_reports import bootgate, variant

EC2 = {"cloud-init.datasource_list": "Ec2"}
NO_ETCD = {"image.etcd": "not preloaded"}


@pytest.mark.parametrize(
    ("old", "new", "blocked"),
    [
        (EC2, {"cloud-init.datasource_list": "None"}, ["disk.cloud-init.datasource_list"]),
        (EC2, EC2 | NO_ETCD, ["disk.image.etcd"]),
        ({}, {"mount./var": "noexec"}, ["disk.mount./var"]),
        (EC2 | NO_ETCD, EC2 | NO_ETCD, []),
        (NO_ETCD, {}, []),
    ],
)
def test_a_change_blocks_unless_it_is_a_gain(tmp_path, monkeypatch, old, new, blocked):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("BOOTGATE_CACHE", str(tmp_path / "cache"))
    for name, bypassed in (("old", old), ("new", new)):
        variant(f"{name}.json", image={"ref": name, "digest": name, "bypassed": bypassed})

    code = bootgate("gate", "--baseline=old.json", "--candidate=new.json")

    regressions = json.loads(Path("results/gate.json").read_text())["regressions"]
    assert (code, [each["name"] for each in regressions]) == (int(bool(blocked)), blocked)
