"""Unpack single conda-forge packages: no solver, no environment, no conda."""

import json
import os
import platform
from pathlib import Path

from bootgate.artifacts import download, store
from bootgate.config import versions
from bootgate.core import events, paths
from bootgate.core.errors import HostError

_CHANNEL = "conda-forge"
_SUBDIRS = {
    ("Linux", "x86_64"): "linux-64",
    ("Linux", "aarch64"): "linux-aarch64",
    ("Darwin", "x86_64"): "osx-64",
    ("Darwin", "arm64"): "osx-arm64",
}


def host_subdir() -> str:
    host = (platform.system(), platform.machine())
    if host not in _SUBDIRS:
        raise HostError(f"bootgate runs on Linux and macOS, amd64 or arm64, not {' '.join(host)}")
    return _SUBDIRS[host]


def is_pinned(name: str) -> bool:
    return host_subdir() in versions.pins()["conda"].get(name, {})


def package(name: str, subdir: str | None = None) -> Path:
    """The files of a package that versions.yaml lists under `conda:`.

    On a platform with no pinned checksum, the channel's index gives one for the pinned version.
    """
    subdir = subdir or host_subdir()
    if name not in versions.pins()["conda"]:
        raise HostError(f"clusters/versions.yaml pins no conda package {name}")
    pin = versions.pins()["conda"][name]
    version = str(pin["version"])
    file = pin.get(subdir) or look_up(name, version, subdir)
    return unpack(name, version, file["build"], file["sha256"], subdir)


def look_up(name: str, version: str, subdir: str) -> dict[str, str]:
    """The `build` and `sha256` of a package, from the channel's index. The answer is kept."""

    def ask(folder: Path) -> None:
        import asyncio

        from rattler import Gateway, Subdir

        gateway = Gateway(cache_dir=paths.cache("conda-index"))
        try:
            with events.span("step", f"look up {name} {version} in {_CHANNEL}"):
                query = gateway.query(
                    [_channel_url()], [Subdir(subdir)], [f"{name} =={version}"], False
                )
                found = asyncio.run(asyncio.wait_for(query, 300))
        except Exception as error:  # rattler's errors have no common base
            raise HostError(f"cannot read the index of {_CHANNEL}: {error!r}") from error
        # Nothing that a package depends on is fetched, so the fewer the better.
        choices = [
            (len(record.depends), -record.build_number, str(record.build), record.sha256.hex())
            for records in found
            for record in records
            if record.sha256
        ]
        if not choices:
            raise HostError(f"{_CHANNEL} has no {name} {version} for {subdir}")
        *_, build, sha256 = min(choices)
        (folder / "found.json").write_text(json.dumps({"build": build, "sha256": sha256}))

    folder = store.cached("conda", ["look-up", name, version, subdir], ask)
    answer: dict[str, str] = json.loads((folder / "found.json").read_bytes())
    return answer


def unpack(name: str, version: str, build: str, sha256: str, subdir: str) -> Path:
    """The files of one package, laid out as in an environment: `bin/`, `lib/` and so on."""

    def fill(folder: Path) -> None:
        # Imported late: a run with a warm cache never needs it.
        from rattler.package_streaming import extract

        archive = _fetch(f"{name}-{version}-{build}", sha256, subdir, folder)
        try:
            extract(archive, folder)
        except Exception as error:  # rattler's errors have no common base
            raise HostError(f"cannot unpack {archive.name}: {error}") from error
        archive.unlink()

    return store.cached("conda", [name, version, build, sha256, subdir], fill)


def _fetch(stem: str, sha256: str, subdir: str, folder: Path) -> Path:
    base = f"{_channel_url()}/{subdir}"
    archive = folder / f"{stem}.conda"
    try:
        download.fetch(f"{base}/{archive.name}", sha256, archive)
    except download.NotFound:
        archive = folder / f"{stem}.tar.bz2"
        download.fetch(f"{base}/{archive.name}", sha256, archive)
    return archive


def _channel_url() -> str:
    from rattler import Channel

    if alias := os.environ.get("CONDA_CHANNEL_ALIAS"):
        return f"{alias.rstrip('/')}/{_CHANNEL}"
    return str(Channel(_CHANNEL).base_url).rstrip("/")
