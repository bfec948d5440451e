"""What must not pass, and what must not be laid at the image's door."""

from types import SimpleNamespace

import pytest

from bootgate.errors import HostError
from bootgate.inquest.session import Inquest


@pytest.mark.parametrize("content", [None, "{"])
def test_a_named_cluster_whose_checks_are_lost_cannot_pass(tmp_path, content):
    if content:
        (tmp_path / "checks.json").write_text(content)
    cluster = SimpleNamespace(
        name="lab",
        stage="networked",
        record=SimpleNamespace(goal="networked", started=True),
        provider=SimpleNamespace(site=SimpleNamespace(folder=tmp_path)),
    )
    with pytest.raises(HostError, match="node checks"):
        Inquest(lambda: cluster, None).finish_checks()
