"""The options of `bootgate run`, behind a prefix, for plain pytest."""

from pathlib import Path

import pytest

from bootgate.config.profile.options import ClusterOptions
from bootgate.config.project import SUITES
from bootgate.runner.settings import RunSettings


def add(parser: pytest.Parser) -> None:
    group = parser.getgroup("bootgate", "bootgate; `bootgate run --help` explains these")
    for name in ("profile", "kubernetes", "image", "engine", "name", "deadline", "shard"):
        group.addoption(f"--bootgate-{name}")
    for name in ("node-setup", "assets", "out"):
        group.addoption(f"--bootgate-{name}", type=Path)
    for name in ("node-file", "replace-image"):
        group.addoption(f"--bootgate-{name}", action="append", default=[])
    for name in ("keep", "pause-on-failure", "fail-fast", "as-container"):
        group.addoption(f"--bootgate-{name}", action="store_true")
    group.addoption("--bootgate-suite", choices=SUITES, default="default")
    group.addoption("--bootgate-timeout-scale", type=float, default=1)
    group.addoption("--bootgate-shuffle", type=int, metavar="SEED", help="run in a random order")


def read(config: pytest.Config) -> RunSettings:
    given = config.option
    cluster = ClusterOptions(
        profile=ClusterOptions.profile
        if given.bootgate_profile is None
        else given.bootgate_profile,
        kubernetes=given.bootgate_kubernetes,
        image=given.bootgate_image,
        node_setup=given.bootgate_node_setup,
        node_files=tuple(given.bootgate_node_file),
        replace_images=tuple(given.bootgate_replace_image),
        assets=given.bootgate_assets,
        engine=given.bootgate_engine or "auto",
        as_container=given.bootgate_as_container,
    )
    return RunSettings(
        cluster=cluster,
        name=given.bootgate_name,
        suite=given.bootgate_suite,
        out=given.bootgate_out or RunSettings.out,
        keep=given.bootgate_keep,
        pause_on_failure=given.bootgate_pause_on_failure,
        timeout_scale=given.bootgate_timeout_scale,
        deadline=given.bootgate_deadline,
        fail_fast=given.bootgate_fail_fast,
        shard=given.bootgate_shard,
    )
