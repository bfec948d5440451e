"""A disk that is replaced while it is read must not be tested under the old one's digest."""

from types import SimpleNamespace
from unittest.mock import Mock

import pytest

from bootgate.assets import system
from bootgate.errors import HostError
from bootgate.images import Request
from bootgate.providers.fleets.vms import Vms, survey


def test_a_disk_that_changes_during_its_survey_is_not_remembered(tmp_path, monkeypatch):
    monkeypatch.setenv("BOOTGATE_CACHE", str(tmp_path))
    monkeypatch.setattr(system, "require", Mock())
    disk = tmp_path / "disk"
    disk.write_text("old")

    def replaced_meanwhile(into):
        disk.write_text("rebuilt")
        found = survey.Found(
            kubernetes="1.34.3", machine_id="", kubeadm={}, plugins=[], removed_plugins=[]
        )
        (into / "found.json").write_text(found.model_dump_json())

    fleet = object.__new__(Vms)
    fleet.site = SimpleNamespace(profile=SimpleNamespace(kubernetes=None))
    fleet._request, fleet._survey = Request(), replaced_meanwhile
    fleet._disk = lambda: Mock(path=disk)

    with pytest.raises(HostError, match="has changed"):
        fleet.image()
    assert not any(tmp_path.glob("disk-surveys/*/found.json"))
