"""What the engine's client is really asked when kind calls it."""

import re
from types import SimpleNamespace

import pytest

from bootgate.core import process
from bootgate.machines import containers
from bootgate.machines.base import MULTI_USER_REACHED
from bootgate.machines.confinement import ENTER
from bootgate.providers.kind import client

NODE, BALANCER = "bootgate-a-worker", "bootgate-a-external-load-balancer"


@pytest.fixture
def call(tmp_path):
    program = tmp_path / "the user's client"
    program.write_text("#!/bin/sh\nprintf '%s\\n' \"$@\"\n")
    program.chmod(0o755)

    def call(name, *words):
        engine = SimpleNamespace(name=name, program=str(program), env={})
        path = client.path(engine, tmp_path / "bin")
        client.release(tmp_path / "bin")
        return process.run(["env", f"PATH={path}", name, *words], timeout=30).stdout.splitlines()

    return call


def test_podmans_limit_on_tasks_would_end_a_full_node(call):
    podman = SimpleNamespace(name="podman", shares_kernel=True, private=False, rootless=False)

    assert call("podman", "run", "--name", "a b") == ["run", "--pids-limit=-1", "--name", "a b"]
    assert call("docker", "run", "--name", "a b") == ["run", "--name", "a b"]
    assert "--pids-limit=-1" in containers.system_options(podman)


@pytest.mark.parametrize("name", ["docker", "podman"])
def test_commands_in_a_node_are_confined_like_bootgates_own(call, name):
    asked = call(name, "exec", "--privileged", "-i", NODE, "kubectl", "taint", NODE, "")

    assert asked == ["exec", "--privileged", "-i", NODE, *ENTER, "kubectl", "taint", NODE, ""]
    assert call(name, "exec", BALANCER, "echo", NODE) == ["exec", BALANCER, "echo", NODE]


def test_kind_does_not_wait_for_the_console(call):
    assert re.search(MULTI_USER_REACHED, call("docker", "logs", "-f", NODE)[0])


@pytest.mark.parametrize(
    ("file", "endpoint", "written"),
    [
        ("/kind/kubeadm.conf", ("a-node:6443", "[fd00::2]:6443"), '"[fd00::2]:6443"'),
        ("/kind/kubeadm.conf", None, "a-node:6443"),
        ("/etc/other.conf", ("a-node:6443", "10.0.0.2:6443"), "a-node:6443"),
    ],
)
def test_kubeadm_gets_the_endpoint_that_was_asked_for(tmp_path, file, endpoint, written):
    (program := tmp_path / "client").write_text("#!/bin/sh\ncat\n")
    program.chmod(0o755)
    client.path(SimpleNamespace(name="docker", program=str(program), env={}), tmp_path / "bin")
    client.release(tmp_path / "bin", endpoint)
    argv = [str(tmp_path / "bin/docker"), "exec", "-i", NODE, "cp", "/dev/stdin", file]

    done = process.run(argv, stdin=b"name: a-node\nendpoint: a-node:6443\n", timeout=30)

    assert done.stdout == f"name: a-node\nendpoint: {written}\n"
