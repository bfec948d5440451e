"""Scenarios on a stand-in for a node whose site has chosen other settings than the usual."""

import runpy
import sys
from unittest import mock

import pytest

from bootgate.core import events, paths


def scenario(file, name, **stand_ins):
    """It waits for nothing."""
    with mock.patch.object(sys, "path", [str(paths.SCENARIOS), *sys.path]):
        test = runpy.run_path(str(paths.SCENARIOS / f"{file}.py"))[name]

    def run(*args):
        with mock.patch.dict(test.__globals__, converge=mock.Mock(), **stand_ins):
            test(*args)

    return run


def cluster_with(**settings):
    cluster = mock.MagicMock(nodes=[mock.MagicMock()])
    cluster.api.ask_kubelet.return_value = {"kubeletconfig": settings}
    return cluster


@pytest.fixture
def gaps():
    """What the report would list as not covered, with the reasons."""
    found = {}

    def note(event):
        if event.kind == "not-covered":
            found[event.name] = event.detail

    with events.listening(note):
        yield found


@pytest.mark.parametrize(
    ("size", "is_filled", "is_moved"),
    [("10Mi", True, False), ("1Gi", False, True), ("-1", False, False)],
)
def test_log_rotation_is_tried_as_far_as_the_kubelet_does_it(gaps, size, is_filled, is_moved):
    pod = mock.MagicMock()
    run = scenario(
        "test_streams",
        "test_logs_go_on_after_rotation",
        apps=lambda _: [pod],
        inspect=mock.MagicMock(),
    )

    run(cluster_with(containerLogMaxSize=size))

    assert any(call.args == ("filler",) for call in pod.container().say.mock_calls) == is_filled
    assert pod.node.shell.run.called == is_moved
    assert bool(gaps) != is_filled
