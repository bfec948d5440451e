import json
import os
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from bootgate.artifacts import store
from bootgate.core import events
from bootgate.core.errors import HostError


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("BOOTGATE_CACHE", str(tmp_path / "a cache"))


class Builder:
    calls = 0

    def __call__(self, folder):
        self.calls += 1
        (folder / "bin").mkdir()
        time.sleep(0.05)
        (folder / "bin/tool").write_text("whole")
        (folder / "link").symlink_to("/nowhere")


def test_equal_keys_share_one_build_even_at_the_same_time():
    build = Builder()
    keys = [{"a": 1, "b": 2}, {"b": 2, "a": 1}] * 2
    with ThreadPoolExecutor(4) as pool:
        folders = set(pool.map(lambda key: store.cached("kind", key, build), keys))
    assert (len(folders), build.calls) == (1, 1)
    assert store.cached("kind", {"a": 2}, build) not in folders


@pytest.mark.parametrize(
    "damage",
    [
        lambda folder: (folder / "bin/tool").unlink(),
        lambda folder: os.truncate(folder / "bin/tool", 2),
        lambda folder: folder.with_suffix(".json").write_text('{"bin/to'),
        lambda folder: folder.rename(folder.with_name("moved")),
    ],
)
def test_a_damaged_entry_is_built_again(damage):
    damage(store.cached("kind", 1, Builder()))
    assert store.find("kind", 1) is None
    assert (store.cached("kind", 1, Builder()) / "bin/tool").read_text() == "whole"


def test_an_interrupted_build_leaves_nothing(tmp_path):
    def interrupted(folder):
        (folder / "half").touch()
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        store.cached("kind", 1, interrupted)
    assert store.find("kind", 1) is None
    assert not list(tmp_path.rglob("half"))


def test_an_unusable_cache_is_the_hosts_fault(tmp_path):
    (tmp_path / "a cache").touch()
    with pytest.raises(HostError, match="BOOTGATE_CACHE"):
        store.cached("kind", 1, Builder())


@pytest.fixture
def archive(tmp_path, monkeypatch):
    """Gives the file of one entry, made if need be."""
    monkeypatch.setenv("BOOTGATE_CACHE", str(tmp_path / "own"))
    monkeypatch.setattr(store, "_used", set())

    def build(folder):
        (folder / "image.tar").write_bytes(b"x" * 9000)

    return lambda: store.cached("images", "key", build) / "image.tar"


def spoil(file):
    before = file.stat()
    with file.open("r+b") as opened:
        opened.write(bytes(4096))
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))


def test_damage_that_keeps_the_size_is_named_and_mended(archive):
    spoil(file := archive())
    assert archive().read_bytes() == b"x" * 9000
    assert any(f"{file} in the cache is damaged" in event.name for event in events.logged())


def test_damage_that_leaves_no_trace_is_found_before_an_image_is_blamed(archive):
    archive()
    spoil(file := archive())
    sums = file.parent.with_suffix(".sums")
    digest = json.loads(sums.read_text())[file.name][0]
    stamp = [file.stat().st_mtime_ns, file.stat().st_ctime_ns]
    sums.write_text(json.dumps({file.name: [digest, stamp]}))
    with pytest.raises(HostError, match=r"image\.tar in the cache is damaged"):
        store.audit()
    assert archive().read_bytes() == b"x" * 9000


def test_an_entry_of_an_earlier_release_is_kept_and_watched_from_then_on(archive):
    file = archive()
    made = file.stat().st_ctime_ns
    file.parent.with_suffix(".sums").unlink()
    assert archive().stat().st_ctime_ns == made
    spoil(file)
    assert archive().read_bytes() == b"x" * 9000
