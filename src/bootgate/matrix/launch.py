"""Run one cell. Whatever happens, it leaves a report."""

import tempfile
from pathlib import Path

from bootgate.artifacts import newer_pins, registry, tools
from bootgate.artifacts.registry import RegistryConfig
from bootgate.core import paths
from bootgate.core.errors import BootgateError, HostError
from bootgate.matrix.cells import NEWEST, UPSTREAM, Cell
from bootgate.report import files, terminal
from bootgate.runner import child
from bootgate.runner.settings import RunSettings


def run(cell: Cell, settings: RunSettings, out: Path) -> None:
    limit = ["--deadline", settings.deadline] if settings.deadline else []
    flags = ["--suite", settings.suite, *settings.test_flags()]
    flags += ["--shard", settings.shard] if settings.shard else []
    terminal.say(f"\n== {cell.name}", style="bold")
    try:
        if cell.arch not in (None, tools.host_arch()):
            raise HostError(f"this cell needs an {cell.arch} host")
        if cell.rollout_from:
            new = newest_image(UPSTREAM) if cell.target == NEWEST else cell.target
            ends = [f"--from={cell.rollout_from}", f"--to={new}"]
            child.run(["--profile", cell.profile, *ends, *limit], out, "rollout")
            return
        with tempfile.TemporaryDirectory(dir=paths.cache("matrix")) as scratch:
            image = _image_flags(cell, Path(scratch))
            child.run(["--profile", cell.profile, *image, *flags, *limit], out)
    except BootgateError as error:
        terminal.say(f"could not run: {error}", style="yellow")
        files.write(files.not_run(str(error)), out)


def newest_image(repository: str) -> str:
    """The highest release in a registry, pinned by its digest."""
    if not (released := newer_pins.releases(repository, RegistryConfig())):
        raise HostError(f"{repository} lists no release")
    image = f"{repository}:v{max(released)}"
    return f"{image}@{registry.digest_of(image, RegistryConfig())}"


def _image_flags(cell: Cell, scratch: Path) -> list[str]:
    if cell.own_image:
        return ["--image", cell.own_image]
    if cell.kubernetes == NEWEST:
        return ["--image", newest_image(UPSTREAM)]
    if cell.machine == "container":
        return ["--kubernetes", cell.target]
    disk = str(scratch / "node.qcow2")
    build = ["image", "build", "--kubernetes", cell.target, "--format", "qcow2", "--tag", disk]
    if code := child.call(build):
        raise HostError(f"`bootgate image build` exited {code}")
    return ["--image", disk]
