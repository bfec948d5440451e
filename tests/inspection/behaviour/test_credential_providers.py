"""The credential providers that are tried are those that the kubelet has read."""

import json
from types import SimpleNamespace

import pytest

from bootgate.core import process
from bootgate.inspection.subject import Target
from bootgate.inspection.subjects import pulling


def listing(name, indent=None):
    return json.dumps({"providers": [{"name": name}]}, indent=indent)


@pytest.fixture
def tried(monkeypatch):
    def run(script, *args, **how):
        return process.run(["sh", "-c", script, "sh", *args], **how)

    def names(path):
        monkeypatch.setattr(
            pulling, "_KUBELET", f"printf %s --image-credential-provider-config={path}"
        )
        monkeypatch.setattr(pulling, "_try_provider", lambda *_: "ran")
        said = pulling._providers(Target("node", SimpleNamespace(run=run)))
        return [each.split()[-2] for each in said]

    return names


def test_json_may_be_indented_with_tabs(tried, tmp_path):
    (tmp_path / "config.json").write_text(listing("ecr", "\t"))

    assert tried(tmp_path / "config.json") == ["ecr"]


def test_of_a_folder_only_its_own_files_count(tried, tmp_path):
    (tmp_path / "old").mkdir()
    (tmp_path / "old/a.yaml").write_text(listing("removed"))
    (tmp_path / "a.yaml").write_text(listing("ecr"))

    assert tried(tmp_path) == ["ecr"]
