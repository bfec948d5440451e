"""What a fault in a file leaves of that file."""

import os
from pathlib import Path
from types import SimpleNamespace

import pytest

from bootgate import faults
from bootgate.core import process
from bootgate.core.scope import Scope


def run(script, *words, **options):
    return process.run(["sh", "-c", script, "sh", *words], timeout=30, **options)


def read(path):
    return Path(path).read_bytes() if Path(path).exists() else None


NODE = SimpleNamespace(name="worker", shell=SimpleNamespace(run=run, read=read))


def test_file_behind_a_link_keeps_its_mode(tmp_path):
    file, link = tmp_path / "config.yaml", tmp_path / "link.yaml"
    file.write_bytes(b"old")
    file.chmod(0o600)
    link.symlink_to(file)

    def state():
        return file.read_bytes(), file.stat().st_mode & 0o777

    with Scope().active(), faults.change_file(NODE, str(link), b"new"):
        during = state()

    assert (during, state()) == ((b"new", 0o600), (b"old", 0o600))


@pytest.mark.parametrize(("old", "new"), [(b"old", None), (None, b"new")])
def test_link_comes_back_as_a_link(tmp_path, old, new):
    link = tmp_path / "resolv.conf"
    link.symlink_to("stub.conf")
    if old:
        link.write_bytes(old)
    before = sorted(tmp_path.iterdir())

    with Scope().active(), faults.change_file(NODE, str(link), new):
        assert read(link) == new

    assert (link.readlink(), read(link)) == (Path("stub.conf"), old)
    assert sorted(tmp_path.iterdir()) == before


def test_removed_file_comes_back_with_its_owner(tmp_path):
    file = tmp_path / "key"
    file.write_bytes(b"old")
    file.chmod(0o640)
    owner = (1234, 2345) if os.getuid() == 0 else (os.getuid(), os.getgid())
    os.chown(file, *owner)

    with Scope().active(), faults.change_file(NODE, str(file), None):
        assert not file.exists()

    found = file.stat()
    assert (read(file), found.st_uid, found.st_gid) == (b"old", *owner)
    assert found.st_mode & 0o777 == 0o640
