"""Podman's own limit on a container's tasks would end a full node, and blame its image."""

from types import SimpleNamespace

import pytest

from bootgate.core import process
from bootgate.machines import containers
from bootgate.providers.kind.containers import podman_path


@pytest.mark.parametrize(
    ("asked", "passed_on"),
    [
        (["run", "--name", "a b"], ["run", "--pids-limit=-1", "--name", "a b"]),
        (["exec", "node", "run"], ["exec", "node", "run"]),
    ],
)
def test_kind_starts_its_nodes_with_no_limit(tmp_path, asked, passed_on):
    program = tmp_path / "the user's podman"
    program.write_text("#!/bin/sh\nprintf '%s\\n' \"$@\"\n")
    program.chmod(0o755)
    path = podman_path(SimpleNamespace(program=str(program), env={}), tmp_path / "bin")

    said = process.run(["env", f"PATH={path}", "podman", *asked], timeout=30).stdout

    assert said.splitlines() == passed_on


def test_other_node_containers_have_none_either():
    podman = SimpleNamespace(name="podman", shares_kernel=True, private=False, rootless=False)

    assert "--pids-limit=-1" in containers.system_options(podman)
