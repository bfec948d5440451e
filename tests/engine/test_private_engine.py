import json
import os
import signal
import subprocess
import sys
import tarfile
from contextlib import contextmanager
from pathlib import Path

import pytest
from sealed_engine import scratch_cache, sealed_engine

from bootgate.artifacts import debian
from bootgate.core import paths, process
from bootgate.core.errors import HostError
from bootgate.machines.engine import daemon, kernel, open_engine, private, running_engines

pytestmark = [
    pytest.mark.real,
    pytest.mark.skipif(bool(private.obstacle()), reason="needs the private engine"),
]
HOLDER = """
from bootgate.machines.engine import open_engine
with open_engine("private") as engine:
    print(engine.env["DOCKER_HOST"], flush=True)
    input()
"""


@pytest.fixture
def state(monkeypatch, tmp_path):
    """A private engine's folder, with a long and awkward path, on a host with no other engine."""
    with scratch_cache("it's a long name " * 8) as cache:
        monkeypatch.setenv("BOOTGATE_CACHE", str(cache))
        monkeypatch.setattr("bootgate.machines.engine.host.search", lambda first_only: ([], []))
        yield paths.cache("engine").resolve()


@contextmanager
def another_run():
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", HOLDER], **pipes) as run:
        try:
            yield run
        finally:
            run.kill()


def start_container(engine, folder, *options):
    with tarfile.open(folder / "image.tar", "w") as tar:
        tar.add(debian.unpacked(private.PACKAGES) / "usr/bin/busybox", "bin/busybox")
    engine.run("import", "-", "tiny", stdin=folder / "image.tar")
    serve = ["busybox", "httpd", "-f", "-h", "/bin"]
    engine.run("run", "-d", "--init", "--name=web", *options, "tiny", *serve)


def cgroups_of(state):
    places = json.loads((state / "started.json").read_text())["cgroups"]
    return [Path(place) for place in places if Path(place).exists()]


def host_state():
    folders = ["/etc/docker", "/run/docker", "/run/containerd", "/opt/containerd", "/lib/modules"]
    settings = ["kernel/keys/root_maxkeys", "kernel/keys/root_maxbytes", "net/ipv4/ip_forward"]
    return (
        [Path(folder).exists() for folder in folders],
        [Path("/proc/sys", name).read_text() for name in settings],
        [line for line in Path("/proc/mounts").read_text().splitlines() if "long" in line],
    )


def test_containers_get_names_and_ports_but_no_way_out_and_nothing_is_left(state, tmp_path):
    before = host_state()
    with open_engine("auto") as engine:
        engine.run("network", "create", "nodes")
        options = ["--network=nodes", "--privileged", "-v/lib/modules:/lib/modules:ro"]
        start_container(engine, tmp_path, *options, "-p127.0.0.1:8080:80")
        busybox = str(debian.unpacked(private.PACKAGES) / "usr/bin/busybox")

        engine.run("exec", "web", "busybox", "wget", "-qO/dev/null", "http://web/busybox")
        fetch = [busybox, "wget", "-Yoff", "-qO-", "http://127.0.0.1:8080/busybox"]
        assert process.run(engine.in_network(fetch), timeout=30).stdout_bytes[:4] == b"\x7fELF"
        routes = process.run(engine.in_network([busybox, "ip", "route"]), timeout=30).stdout
        assert "docker0" in routes
        assert "via" not in routes
        assert host_state() == before

        cgroups = cgroups_of(state)
        engine.run("rm", "-f", "web")
    assert cgroups
    assert not any(path.exists() for path in [*cgroups, engine.network_namespace])
    with pytest.raises(HostError, match="does not answer"):
        engine.require_alive()
    with running_engines() as engines:
        assert engines == []


def test_runs_share_one_engine_and_the_last_stops_it(state):
    with another_run() as other:
        with open_engine("private") as engine:
            assert other.stdout.readline().strip() == engine.env["DOCKER_HOST"]
        engine.require_alive()
        other.communicate("\n", timeout=60)
    assert daemon.Daemon(state).pid() is None


def test_clean_stops_the_engine_of_a_killed_run(state):
    with another_run() as other:
        address = other.stdout.readline().strip()
    with running_engines() as engines:
        assert [engine.env["DOCKER_HOST"] for engine in engines] == [address]
    assert daemon.Daemon(state).pid() is None


def test_a_container_keeps_the_engine_up_and_is_found_after_the_engine_is_killed(state, tmp_path):
    with open_engine("private") as engine:
        start_container(engine, tmp_path)
    engine.require_alive()
    cgroups = cgroups_of(state)

    os.kill(daemon.Daemon(state).pid(), signal.SIGKILL)

    with running_engines() as (revived,):
        assert revived.env["DOCKER_HOST"] != engine.env["DOCKER_HOST"]
        assert revived.run("ps", "-a", "--format={{.Names}}").stdout.split() == ["web"]
        assert "tiny" in revived.run("images").stdout
        revived.run("rm", "web")
    assert daemon.Daemon(state).pid() is None
    assert not any(path.exists() for path in cgroups)


def test_a_failed_start_shows_the_log(state):
    (state / "data").touch()
    with pytest.raises(HostError, match=r"(?s)did not start.*data"), open_engine("private"):
        pass
    assert not daemon.Daemon(state).was_started()


def test_the_users_engine_is_preferred_and_passes_on_no_proxy(monkeypatch, tmp_path):
    proxy = "http://127.0.0.1:9"
    config = {"proxies": {"default": {"httpProxy": proxy}}}
    (tmp_path / "config.json").write_text(json.dumps(config))
    with sealed_engine() as users:
        monkeypatch.setenv("PATH", users.env["PATH"])
        monkeypatch.setenv("DOCKER_HOST", users.env["DOCKER_HOST"])
        monkeypatch.setenv("DOCKER_CONFIG", str(tmp_path))
        monkeypatch.setenv("BOOTGATE_CACHE", str(paths.cache()))
        with open_engine("auto") as engine:
            assert (engine.private, engine.in_network(["x"])) == (False, ["x"])
            start_container(engine, tmp_path)
            assert proxy not in engine.run("exec", "web", "busybox", "env").stdout
        users.require_alive()


def test_the_kernel_probe_tells_a_real_link_type_from_none(monkeypatch):
    monkeypatch.setattr(kernel, "MODULES", {"veth": "veth", "unheard-of": "unheard_of"})
    assert kernel.probe(["veth", "unheard-of"]) == {"veth": True, "unheard-of": False}
