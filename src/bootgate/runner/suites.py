"""Which scenarios a suite holds, whatever a run's own arguments, settings and plugins select."""

import functools
import os

from bootgate.config import project
from bootgate.core import process
from bootgate.runner import child


@functools.cache
def members(suite: str, name: str | None = None, profile: str = "kind-flannel") -> tuple[str, ...]:
    """The cluster with that `name`, or else the `profile`, says which IP families there are."""
    listed = listing("--suite", suite, f"--name={name}" if name else f"--profile={profile}")
    return tuple(line for line in listed.stdout.splitlines() if ".py::" in line)


def listing(*flags: str, check: bool = True) -> process.Result:
    """From a process of its own, which nothing in this one has had a say in."""
    argv = [*child.PROGRAM, "run", *flags, "--", "--collect-only"]
    env = {key: os.environ[key] for key in os.environ if not key.startswith("PYTEST_")}
    return process.run(argv, timeout=300, env=env | project.IGNORED, check=check)
