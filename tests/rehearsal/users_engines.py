"""Docker 28 and Podman, each in namespaces with no route out, behind a socket that a user owns."""

import os
import shlex
import shutil
from contextlib import contextmanager
from pathlib import Path

import tenacity

from bootgate.artifacts import debian, gomod, tools
from bootgate.core import process
from bootgate.machines.engine import daemon, private

_INIT = ("iptables", "nftables", "runc", "tini", "busybox-static")
# Debian's packages, and the variable that names the socket.
ENGINES = {
    "docker": (private.PACKAGES, "DOCKER_HOST"),
    "podman": (("podman", "netavark", "aardvark-dns", "util-linux", *_INIT), "CONTAINER_HOST"),
}


@contextmanager
def running(name, top, user):
    """Yields the user's environment variables."""
    packages, variable = ENGINES[name]
    programs, state = top / "programs", top / "engine"
    process.run(["cp", "-a", debian.unpacked(packages), programs], timeout=600)
    if name == "docker":
        for program in gomod.programs("docker", tools.host_arch()).iterdir():
            shutil.copy(program, programs / "usr/sbin")
    client = top / "bin" / name
    for folder in (state, client.parent):
        folder.mkdir()
    launcher = shlex.join(debian.launcher(programs, f"usr/bin/{name}"))
    client.write_text(f'#!/bin/sh\nexec {launcher} "$@"\n')
    client.chmod(0o755)
    shutil.copy(Path(__file__).with_name(f"{name}.sh"), state / "engine.sh")
    server = daemon.Daemon(state)
    server.start(programs, "busybox", "sh", "/bootgate/engine.sh")
    try:
        _hand_over(state / "engine.sock", user, server)
        yield {
            variable: f"unix://{state}/engine.sock",
            "PATH": f"{client.parent}:/usr/local/bin:/usr/bin:/bin",
        }
    finally:
        server.stop()


@tenacity.retry(stop=tenacity.stop_after_delay(90), wait=tenacity.wait_fixed(0.2), reraise=True)
def _hand_over(socket, user, server):
    assert socket.exists(), server.log_tail()
    os.chown(socket, user, user)
