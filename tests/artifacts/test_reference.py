import pytest

from bootgate.artifacts.reference import Reference
from bootgate.core.errors import UsageError

HEX = "ab" * 32


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("busybox", "docker.io/library/busybox:latest"),
        ("busybox:1.37", "docker.io/library/busybox:1.37"),
        (f"kindest/node:v1.34.3@sha256:{HEX}", "docker.io/kindest/node:v1.34.3"),
        (f"localhost/a/b@sha256:{HEX}", f"localhost/a/b:sha256-{HEX}"),
        ("[::1]:5000/a_b", "[::1]:5000/a_b:latest"),
    ],
)
def test_names_are_completed_as_docker_does(text, name):
    assert Reference.parse(text).name == name


@pytest.mark.parametrize(
    "text", ["", "--help", "-x.y/a", "a b", "a/Upper", "a:", "a@sha256:12", "https://a.b/c", "a\n"]
)
def test_anything_else_is_refused(text):
    with pytest.raises(UsageError, match="not an image reference"):
        Reference.parse(text)
