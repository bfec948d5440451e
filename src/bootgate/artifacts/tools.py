"""The programs that bootgate runs on the host."""

import contextlib
import os
import re
import shutil
from pathlib import Path
from typing import Literal

from bootgate.artifacts import conda, store
from bootgate.config import versions
from bootgate.core import events, process
from bootgate.core.errors import HostError

Arch = Literal["amd64", "arm64"]
_CRANE = "github.com/google/go-containerregistry/cmd/crane"


def host_arch() -> Arch:
    return "amd64" if conda.host_subdir().endswith("-64") else "arm64"


def go() -> Path:
    """A `go` of the pinned minor version or newer. For cgo, set CC: conda-forge's has none."""
    needed = _minor(versions.pins()["conda"]["go"]["version"])
    if found := shutil.which("go"):
        env = {**os.environ, "GOTOOLCHAIN": "local"}
        answer = process.run([found, "env", "GOVERSION"], timeout=30, check=False, env=env)
        if _minor(answer.stdout) >= needed:
            return Path(found)
    try:
        return conda.package("go") / "go/bin/go"
    except HostError as error:
        wanted = ".".join(map(str, needed))
        raise HostError(f"{error}; or put Go {wanted} or newer on PATH") from error


def _minor(version: str) -> tuple[int, ...]:
    return tuple(int(number) for number in re.findall(r"\d+", version)[:2])


def crane() -> Path:
    """The pinned build. Failing that: the user's own, the channel's, or one built with Go."""
    if conda.is_pinned("crane"):
        return conda.package("crane") / "bin/crane"
    if found := shutil.which("crane"):
        return Path(found)
    source = f"{_CRANE}@v{versions.pins()['conda']['crane']['version']}"
    key = [source, conda.host_subdir()]
    if built := store.find("tools", key):
        return built / "crane"
    with contextlib.suppress(HostError):
        return conda.package("crane") / "bin/crane"

    def build(folder: Path) -> None:
        try:
            compiler = go()
        except HostError as error:
            raise HostError(f"put crane on PATH; it cannot be built: {error}") from error
        env = {**os.environ, "GOBIN": str(folder), "CGO_ENABLED": "0"}
        with events.span("step", "build crane"):
            process.run([compiler, "install", source], timeout=1200, env=env, cwd=folder)

    return store.cached("tools", key, build) / "crane"
