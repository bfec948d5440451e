"""A disk that is replaced while it is read must not be tested under the old one's digest."""

from types import SimpleNamespace
from unittest.mock import Mock

import pytest

from bootgate.artifacts import system
from bootgate.artifacts.images import Request
from bootgate.artifacts.images.shipped import Shipped
from bootgate.core.errors import HostError
from bootgate.machines.groups.vms import Vms, survey


def test_a_disk_that_changes_during_its_survey_is_not_remembered(tmp_path, monkeypatch):
    monkeypatch.setenv("BOOTGATE_CACHE", str(tmp_path))
    monkeypatch.setattr(system, "require", Mock())
    disk = tmp_path / "disk"
    disk.write_text("old")

    def replaced_meanwhile(_given):
        disk.write_text("rebuilt")
        return survey.Found.model_construct(kubernetes="1.34.3")

    group = object.__new__(Vms)
    group.site = SimpleNamespace(profile=SimpleNamespace(image=str(disk), kubernetes=None))
    group._request, group._survey = Request(), replaced_meanwhile
    monkeypatch.setattr(Shipped, "disk", Mock())

    with pytest.raises(HostError, match="has changed"):
        group.image()
    assert not any(tmp_path.glob("disk-surveys/*/found.json"))
