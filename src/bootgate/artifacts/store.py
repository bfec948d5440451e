"""Folders that are built once and found again by the content of a key."""

import hashlib
import json
import os
import secrets
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import filelock

from bootgate.core import events, paths
from bootgate.core.errors import HostError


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
    except OSError:
        return None
    return folder if _is_whole(folder) else None


def forget(kind: str, key: object) -> None:
    """Make the next `cached` call build afresh."""
    _folder(kind, key).with_suffix(".json").unlink(missing_ok=True)


def file_digest(path: Path) -> str:
    """The file's sha256, in hex."""
    digest = hashlib.sha256()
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
    text = json.dumps(key, sort_keys=True)
    return paths.cache(kind) / hashlib.sha256(text.encode()).hexdigest()[:24]


def _is_whole(folder: Path) -> bool:
    try:
        sizes = json.loads(folder.with_suffix(".json").read_bytes())
        return folder.is_dir() and all(
            os.lstat(f"{folder}/{name}").st_size == size for name, size in sizes.items()
        )
    except (OSError, ValueError, AttributeError):
        return False


def _rebuild(folder: Path, build: Callable[[Path], None]) -> None:
    index = folder.with_suffix(".json")
    index.unlink(missing_ok=True)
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
        index.write_text(json.dumps(sizes))
    finally:
        shutil.rmtree(partial, ignore_errors=True)
