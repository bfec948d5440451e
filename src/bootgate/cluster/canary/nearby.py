"""Nodes that are containers on this very host, as kind's are."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path

from bootgate.kube.manifests import Object
from bootgate.machines.containers import cgroups_of
from bootgate.machines.engine import Engine, running_engines

_BOOT_ID = Path("/proc/sys/kernel/random/boot_id")


def containers(nodes: Sequence[Object], stack: ExitStack, *, anywhere: bool) -> dict[str, Engine]:
    """By name, the engine of each. With `anywhere`, also one that runs in a virtual machine."""
    about = {node["metadata"]["name"]: node["status"]["nodeInfo"] for node in nodes}
    kernels = {each.get("bootID") for each in about.values()}
    if not (anywhere or (_BOOT_ID.exists() and _BOOT_ID.read_text().strip() in kernels)):
        return {}

    def is_in(engine: Engine, name: str) -> bool:
        """A container of that name may be a node of another cluster."""
        said = engine.run("exec", name, "cat", "/etc/machine-id", check=False).stdout
        return said.split() == [about[name].get("machineID")]

    engines = stack.enter_context(running_engines())
    return {name: engine for name in about for engine in engines if is_in(engine, name)}


def cgroups(here: Mapping[str, Engine]) -> tuple[Path, ...]:
    return tuple(
        folder
        for name, engine in here.items()
        if engine.shares_kernel
        for folder in cgroups_of(engine, [name], "cpuacct")
    )
