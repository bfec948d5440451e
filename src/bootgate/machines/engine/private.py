"""A Docker of bootgate's own, one for each cache, shared by every process that uses the cache."""

import fcntl
import os
import shlex
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import IO

from bootgate.artifacts import debian, store, system
from bootgate.core import events, paths, process
from bootgate.core.errors import HostError
from bootgate.machines.engine import client, daemon

PACKAGES = ("docker.io", "docker-cli", "containerd", "runc", "iptables", "tini", "busybox-static")


def obstacle() -> str | None:
    """Why the private engine cannot run here, if that is plain without starting it."""
    if sys.platform != "linux":
        return "the private engine needs Linux"
    if not system.is_root():
        return "the private engine needs root"
    if not system.missing(["util-linux"]):
        trial = process.run(["unshare", *daemon.NAMESPACES, "true"], timeout=30, check=False)
        if not trial.ok:
            return f"the private engine needs to make namespaces: {trial.stderr.strip()}"
    return None


def has_leftovers() -> bool:
    """Whether it runs or left something behind. What needs no engine to remove is removed."""
    state = _state()
    with _control(state):
        server = daemon.Daemon(state)
        if server.pid() is None:
            # Killed, it leaves cgroups; and maybe networks, which only an engine can list.
            crashed = server.was_started()
            server.stop()
            kept = [*state.glob("data/containers/*"), *state.glob("data/volumes/*/_data")]
            if not crashed and not kept:
                return False
    return debian.find_unpacked(PACKAGES) is not None


@contextmanager
def using() -> Iterator[client.Engine]:
    """Start or join the engine. The last user out stops it, unless containers still run."""
    system.require("util-linux", purpose="The private engine")
    programs = debian.unpacked(PACKAGES)
    state = _state()
    server = daemon.Daemon(state)
    # The kernel drops this lock however its holder dies.
    with (state / "users.lock").open("a") as users:
        try:
            with _control(state):
                fcntl.flock(users, fcntl.LOCK_SH)
                engine = _join(server, programs) or _start(server, programs)
            yield engine
        finally:
            with _control(state):
                if _is_last(users) and not _is_busy(server, programs):
                    server.stop()
                fcntl.flock(users, fcntl.LOCK_UN)


def _state() -> Path:
    state = paths.cache("engine").resolve()
    state.chmod(0o700)
    return state


def _control(state: Path) -> AbstractContextManager[None]:
    return store.exclusive(state / "control.lock", "another run to start or stop the engine")


def _join(server: daemon.Daemon, programs: Path) -> client.Engine | None:
    if server.pid() is None:
        return None
    try:
        return _connect(server.await_socket(), programs)
    except HostError:
        # Slow is not dead, and a restart would take other runs' clusters with it.
        if server.ends_within(5):
            return None
        raise


def _start(server: daemon.Daemon, programs: Path) -> client.Engine:
    with events.span("step", "start the private engine"):
        server.start(programs)
        pid = server.await_socket()
        try:
            return _connect(pid, programs)
        except HostError as error:
            why = f"the private engine did not start: {error}\n{server.log_tail()}"
            raise HostError(why) from error


def _connect(pid: int, programs: Path) -> client.Engine:
    env = client.environment("docker")
    env = {key: value for key, value in env.items() if not key.startswith("DOCKER_")}
    program = _client_program(programs)
    env["PATH"] = f"{program.parent}:{env.get('PATH', os.defpath)}"
    env["DOCKER_HOST"] = f"unix://{daemon.socket(pid)}"
    env["DOCKER_CONFIG"] = str(paths.cache("engine", "client"))
    return client.connect("docker", str(program), env, daemon.network(pid))


def _client_program(programs: Path) -> Path:
    """A `docker` for PATH, since kind calls it by name."""
    script = f'#!/bin/sh\nexec {shlex.join(debian.launcher(programs, "usr/bin/docker"))} "$@"\n'

    def write(folder: Path) -> None:
        (folder / "docker").write_text(script)
        (folder / "docker").chmod(0o755)

    return store.cached("tools", script, write) / "docker"


def _is_last(users: IO[str]) -> bool:
    try:
        fcntl.flock(users, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def _is_busy(server: daemon.Daemon, programs: Path) -> bool:
    try:
        engine = _join(server, programs)
        return engine is not None and bool(engine.run("ps", "--quiet").stdout.strip())
    except HostError:
        # An engine that does not answer may still be carrying a named cluster.
        return any(_state().glob("data/containers/*"))
