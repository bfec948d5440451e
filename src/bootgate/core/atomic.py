"""Write and remove files so that a reader never sees half of one."""

import json
import os
import threading
from pathlib import Path

from pydantic import BaseModel

from bootgate.core.errors import HostError


def write_json(path: Path, content: BaseModel) -> None:
    write_text(path, json.dumps(content.model_dump(), indent=2, default=str) + "\n")


def edit(path: Path, content: str) -> None:
    """For a user's file, which keeps its mode and stays where a link to it points."""
    write_text(path.resolve(), content, path.stat().st_mode & 0o777 if path.exists() else None)


def write_text(path: Path, content: str, mode: int | None = None) -> None:
    write_bytes(path, content.encode(), mode)


def write_bytes(path: Path, content: bytes, mode: int | None = None) -> None:
    partial = path.with_name(f".{path.name}.{os.getpid()}.{threading.get_ident()}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            partial.write_bytes(content)
            if mode is not None:
                partial.chmod(mode)
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise HostError(f"cannot write {path}: {error.strerror}") from error


def remove(folder: Path, *names: str) -> None:
    try:
        for name in names:
            (folder / name).unlink(missing_ok=True)
    except OSError as error:
        raise HostError(f"cannot write to {folder}: {error.strerror}") from error
