"""What is made of a file: nothing that varies without effect, and nothing that may be secret."""

import hashlib

import pytest

from bootgate.inspection.subjects import configuration
from bootgate.inspection.subjects.kubelet_settings import KubeletSettings
from bootgate.report.behaviour import Area
from bootgate.report.digest import digest

PATH = "/etc/agent/agent.conf"


def settings(text, *, public=True):
    return configuration.settings(PATH, {"text": text, "public": public})


@pytest.mark.parametrize("public", [True, False])
def test_comments_and_layout_do_not_count_and_values_do(public):
    plain = settings("[Main]\nlimit = 5\n", public=public)

    assert settings("# Why.\r\n[Main]\r\n\r\n  limit  = 5  # Five.\r\n", public=public) == plain
    assert settings("[Main]\nlimit = 6\n", public=public) != plain
    assert not settings("[Main]\n# limit = 5\n", public=public)


def test_a_file_that_only_root_may_read_shows_neither_keys_nor_values():
    assert "limit" not in str(settings("limit = 5\n", public=False))
    assert settings("limit = 5\n") == {f"{PATH}:limit": "5"}


@pytest.mark.parametrize(
    "line",
    ["password = sesame", "pin = 918273", "licence = Zq81-sesame", "hook = https://h/sesame"],
)
def test_what_may_be_secret_is_compared_and_not_shown(line):
    secret = line.split()[-1]

    assert secret not in str(settings(line))
    assert settings(line) == settings(line) != settings(f"{line}2")


def test_a_digest_is_no_plain_hash_and_differs_by_setting():
    made = digest("one", "sesame")

    assert made != digest("other", "sesame")
    assert hashlib.sha256(b"sesame").hexdigest()[:12] not in made


@pytest.mark.parametrize(
    ("flag", "given", "shown"),
    [
        ("max-pods", "200", True),
        ("eviction-hard", "memory.available<5%", True),
        ("feature-gates", "Some=true", True),
        ("feature-gates", "Some=true,Other=true", False),
        ("seccomp-default", "true", False),
        ("root-dir", "/data", False),
    ],
)
def test_a_flag_is_left_out_only_if_the_kubelet_reports_its_effect(flag, given, shown):
    kubelet = KubeletSettings(None)
    kubelet.area = Area(
        values={
            "maxPods": "200",
            "evictionHard.memory.available": "5%",
            "featureGates.Some": "true",
            "seccompDefault": "false",
        }
    )

    assert kubelet.shows(flag, given) == shown
