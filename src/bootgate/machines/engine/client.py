"""An engine that answered, and how to call it."""

import json
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from bootgate.core import process
from bootgate.core.converge import scaled
from bootgate.core.errors import HostError

Name = Literal["docker", "podman"]
_ARCHES = {"x86_64": "amd64", "amd64": "amd64", "aarch64": "arm64", "arm64": "arm64"}
_PROXY_VARIABLES = {"http_proxy", "https_proxy", "ftp_proxy", "all_proxy", "no_proxy"}
_ANSWER_TIMEOUT = 20


@dataclass(frozen=True, eq=False)
class Engine:
    name: Name
    version: str
    arch: str
    cgroup_version: int
    program: str
    # The whole environment for the engine's client and for kind.
    env: dict[str, str] = field(repr=False)
    rootless: bool = False
    # False for Docker Desktop, a Podman machine and a remote engine.
    shares_kernel: bool = True
    network_namespace: Path | None = None

    @property
    def private(self) -> bool:
        return self.network_namespace is not None

    def argv(self, *args: str | Path) -> list[str]:
        return [self.program, *map(str, args)]

    def run(
        self,
        *args: str | Path,
        timeout: float = 60,
        check: bool = True,
        stdin: bytes | Path = b"",
        stdout: Path | None = None,
    ) -> process.Result:
        argv, limit = self.argv(*args), allowed(timeout)
        return process.run(
            argv, timeout=limit, check=check, stdin=stdin, stdout=stdout, env=self.env
        )

    def require_alive(self) -> None:
        # `podman version` succeeds even when its storage is broken; `ps` works for both.
        answer = self.run("ps", "--quiet", timeout=_ANSWER_TIMEOUT, check=False)
        if not answer.ok:
            raise HostError(f"the {self.name} engine does not answer: {answer.describe()}")

    def in_network(self, argv: list[str]) -> list[str]:
        """`argv`, wrapped so that it runs where the engine's published ports are."""
        if self.network_namespace is None:
            return list(argv)
        return ["nsenter", f"--net={self.network_namespace}", "--", *argv]


def allowed(seconds: float) -> float:
    """A slow host's engine gets longer. A scale below 1 is for tests' waits, not for clean-up."""
    return max(seconds, scaled(seconds))


def environment(name: Name) -> dict[str, str]:
    """This process's environment, less what would send the nodes' traffic to a proxy."""
    env = {key: value for key, value in os.environ.items() if key.lower() not in _PROXY_VARIABLES}
    env["KIND_EXPERIMENTAL_PROVIDER"] = name
    return env


def connect(
    name: Name, program: str, env: dict[str, str], network_namespace: Path | None = None
) -> Engine:
    """Ask the engine about itself. A client with no daemon behind it is a HostError."""
    argv = [program, "info", "--format", "{{json .}}"]
    answer = process.run(argv, timeout=allowed(_ANSWER_TIMEOUT), check=False, env=env)
    try:
        info = json.loads(answer.stdout)
    except ValueError:
        info = None
    info = info if isinstance(info, dict) else {}
    if answer.ok and name == "podman" and "host" in info:
        host = info["host"]
        version, arch, kernel = info["version"]["Version"], host["arch"], host["kernel"]
        cgroups, system = host["cgroupVersion"], host["os"]
        rootless = bool(host["security"]["rootless"])
    elif answer.ok and info.get("ServerVersion"):
        version, arch, kernel = info["ServerVersion"], info["Architecture"], info["KernelVersion"]
        cgroups, system = info.get("CgroupVersion", "1"), info["OSType"]
        rootless = "name=rootless" in (info.get("SecurityOptions") or [])
    elif "host" in info:
        raise HostError(f"{program} is Podman under another name")
    else:
        said = " ".join(info.get("ServerErrors") or answer.stderr.split())
        raise HostError(said[:400] or f"`{answer.command}` gave no description of an engine")
    if system != "linux" or arch not in _ARCHES:
        raise HostError(f"it runs {system}/{arch} containers; nodes need linux/amd64 or arm64")
    return Engine(
        name=name,
        version=version,
        arch=_ARCHES[arch],
        cgroup_version=int(cgroups.removeprefix("v")),
        program=program,
        env=env,
        rootless=rootless,
        shares_kernel=kernel == os.uname().release,
        network_namespace=network_namespace,
    )
