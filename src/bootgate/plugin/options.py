"""The options of `bootgate run`, behind a prefix, for plain pytest."""

import argparse
import dataclasses
from pathlib import Path
from typing import Any

import pytest

from bootgate.config.profile.options import ClusterOptions
from bootgate.config.project import SUITES
from bootgate.runner.settings import RunSettings


def add(parser: pytest.Parser) -> None:
    group = parser.getgroup("bootgate", "bootgate; `bootgate run --help` explains these")
    for name in ("profile", "kubernetes", "image", "engine", "name", "deadline", "shard"):
        group.addoption(f"--bootgate-{name}")
    for name in ("node-setup", "assets", "out"):
        group.addoption(f"--bootgate-{name}", type=_path)
    for name in ("node-file", "replace-image"):
        plural = f"bootgate_{name.replace('-', '_')}s"
        group.addoption(f"--bootgate-{name}", dest=plural, action="append")
    for name in ("keep", "pause-on-failure", "fail-fast", "as-container"):
        group.addoption(f"--bootgate-{name}", action="store_true")
    group.addoption("--bootgate-suite", choices=SUITES)
    group.addoption("--bootgate-timeout-scale", type=float)
    group.addoption("--bootgate-shuffle", type=int, metavar="SEED", help="run in a random order")


def read(config: pytest.Config) -> RunSettings:
    cluster = ClusterOptions(**_given(config, ClusterOptions))
    return RunSettings(cluster, **_given(config, RunSettings))


def _path(given: str) -> Path:
    """An empty value, as from an unset variable, would mean the current folder."""
    if not given.strip():
        raise argparse.ArgumentTypeError("it is empty")
    return Path(given)


def _given(config: pytest.Config, settings: type[ClusterOptions | RunSettings]) -> dict[str, Any]:
    """Each option sets the field of its name. The other fields keep their defaults."""
    return {
        field.name: tuple(value) if isinstance(value, list) else value
        for field in dataclasses.fields(settings)
        if (value := config.getoption(f"bootgate_{field.name}", None)) is not None
    }
