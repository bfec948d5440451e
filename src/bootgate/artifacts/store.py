"""Folders that are built once and found again by the content of a key."""

import hashlib
import json
import os
import secrets
import shutil
import stat
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import filelock

from bootgate.core import atomic, events, paths
from bootgate.core.errors import HostError

_TICK_SECONDS = 0.05
# The entries that this process has taken, and the damage that it has named.
_used: set[Path] = set()
_told: set[Path] = set()


def cached(kind: str, key: object, build: Callable[[Path], None]) -> Path:
    """The folder for `key`. If it is absent or damaged, `build` fills an empty one.

    The folder is renamed afterwards, so `build` must not write its path into it.
    """
    try:
        folder = _folder(kind, key)
        if not _is_whole(folder):
            with exclusive(folder.with_suffix(".lock"), f"another run's work on {kind}"):
                if not _is_whole(folder):
                    _rebuild(folder, build)
    except OSError as error:
        raise HostError(f"cannot put {kind} in the cache (see BOOTGATE_CACHE): {error}") from error
    return folder


def find(kind: str, key: object) -> Path | None:
    """The folder for `key` if it is there and whole; nothing is built."""
    try:
        folder = _folder(kind, key)
    except HostError:
        return None
    return folder if _is_whole(folder) else None


def audit() -> None:
    """Read all that this process took. A disk can spoil a file and leave its times alone."""
    for folder in sorted(_used):
        index = folder.with_suffix(".json")
        with suppress(OSError, ValueError):
            if damaged := _first_damaged(folder, json.loads(index.read_bytes()), trust=False):
                index.unlink()
                raise HostError(f"{damaged} in the cache is damaged; the next run makes it again")


def key_digest(key: object) -> str:
    return hashlib.sha256(json.dumps(key, sort_keys=True).encode()).hexdigest()


def file_digest(path: Path, algorithm: str = "sha256") -> str:
    """In hex."""
    digest = hashlib.new(algorithm)
    with path.open("rb") as file:
        while chunk := file.read(1 << 20):
            digest.update(chunk)
    return digest.hexdigest()


@contextmanager
def exclusive(path: Path, waiting_for: str) -> Iterator[None]:
    """Hold a lock against other threads and processes, and say so if that means waiting."""
    lock = filelock.FileLock(path)
    try:
        lock.acquire(timeout=1)
    except filelock.Timeout:
        with events.span("step", f"wait for {waiting_for}"):
            lock.acquire(poll_interval=0.2)
    try:
        yield
    finally:
        lock.release()


def _folder(kind: str, key: object) -> Path:
    return paths.cache(kind) / key_digest(key)[:24]


def _is_whole(folder: Path) -> bool:
    try:
        sizes = json.loads(folder.with_suffix(".json").read_bytes())
        damaged = _first_damaged(folder, sizes)
    except (OSError, ValueError, AttributeError, TypeError):
        return False
    if damaged and damaged not in _told:
        _told.add(damaged)
        events.record("warning", f"{damaged} in the cache is damaged, and is made again")
    if not damaged:
        _used.add(folder)
    return not damaged


def _first_damaged(folder: Path, sizes: dict[str, int], *, trust: bool = True) -> Path | None:
    """With `trust`, a file is read only if its times say that something has touched it."""
    file = folder.with_suffix(".sums")
    known: dict[str, list[Any]] = {}
    with suppress(OSError, ValueError):
        known = dict(json.loads(file.read_bytes()))
    seen = {}
    for name, size in sizes.items():
        try:
            found = os.lstat(f"{folder}/{name}")
            if found.st_size != size:
                return folder / name
            stamp = [found.st_mtime_ns, found.st_ctime_ns]
            digest, earlier = known.get(name) or (None, None)
            if stat.S_ISREG(found.st_mode) and not (trust and stamp == earlier):
                # A write within the same tick of the clock would leave the times as they are.
                stamp = stamp if time.time() - found.st_ctime > _TICK_SECONDS else []
                digest, expected = file_digest(folder / name), digest
                if expected not in (None, digest):
                    return folder / name
        except OSError:
            return folder / name
        seen[name] = [digest, stamp]
    if seen != known:
        with suppress(HostError):
            atomic.write_text(file, json.dumps(seen))
    return None if folder.is_dir() else folder


def _rebuild(folder: Path, build: Callable[[Path], None]) -> None:
    index = folder.with_suffix(".json")
    index.unlink(missing_ok=True)
    folder.with_suffix(".sums").unlink(missing_ok=True)
    for stale in [folder, *folder.parent.glob(f"{folder.name}.partial-*")]:
        shutil.rmtree(stale, ignore_errors=True)
    # A fresh name each time: a killed run's child may still be writing to the last one.
    partial = folder.with_suffix(f".partial-{secrets.token_hex(4)}")
    partial.mkdir()
    try:
        build(partial)
        sizes = {
            str(path.relative_to(partial)): path.lstat().st_size
            for path in partial.rglob("*")
            if not path.is_dir()
        }
        partial.rename(folder)
        _first_damaged(folder, sizes)
        index.write_text(json.dumps(sizes))
    finally:
        shutil.rmtree(partial, ignore_errors=True)
