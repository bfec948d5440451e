"""Whether a registry counts as there, which decides between a pull and a build from packages."""

import time

import pytest
from loopback_http import closed_port, serving

from bootgate.artifacts import registry
from bootgate.artifacts.registry import RegistryConfig
from bootgate.core.errors import HostError


@pytest.fixture(autouse=True)
def direct(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(registry, "_silent", set())


def test_one_that_cannot_be_asked_does_not_count_as_absent(monkeypatch, tmp_path):
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(tmp_path / "gone.pem"))

    with pytest.raises(HostError, match=r"cannot ask the registry .*gone\.pem"):
        registry.answers(f"{closed_port()}/app", RegistryConfig())


def test_only_one_that_lets_the_time_run_out_is_remembered(monkeypatch):
    monkeypatch.setattr(registry, "_PROMPT_SECONDS", 0.01)
    assert not registry.answers(f"{closed_port()}/app", RegistryConfig())

    with serving(lambda _: time.sleep(0.3) or (200, {}, b"{}")) as host:
        assert registry.answers(f"{host}/app", RegistryConfig())
        assert not registry._silent
        monkeypatch.setattr(registry, "_ANSWER_TIMEOUT", 0.2)
        assert not registry.answers(f"{host}/app", RegistryConfig())
        assert registry._silent == {host}
