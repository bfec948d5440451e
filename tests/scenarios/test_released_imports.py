"""People copy the scenarios, so what a released one imports must go on importing."""

import ast
import importlib
import subprocess
import sys

import pytest

from bootgate import aliases
from bootgate.core import paths

RELEASED = """
from bootgate import events
from bootgate import faults
from bootgate import faults, manifests, scope
from bootgate import faults, scope
from bootgate.api.status import DNS
from bootgate.api.status import condition_of
from bootgate.api.status import is_ready
from bootgate.api.status import node_is_ready
from bootgate.api.status import node_is_registered
from bootgate.cluster import access
from bootgate.cluster import late
from bootgate.cluster import leaks
from bootgate.cni.felix import CREDENTIALS
from bootgate.converge import Condition, Impossible, Seen, always, converge, expect
from bootgate.converge import Condition, Seen, always, converge
from bootgate.converge import Condition, Seen, converge
from bootgate.converge import Condition, Seen, converge, expect
from bootgate.converge import always, converge, expect
from bootgate.converge import converge
from bootgate.converge import converge, expect
from bootgate.converge import expect
from bootgate.inquest.examine import has_no_lasting_fault
from bootgate.node.runtime import RuntimePod
from bootgate.probes import scheduled
from bootgate.probes import static
from bootgate.probes.scheduled import ApiPod
from bootgate.probes.traffic import NoAnswer
from bootgate.providers.fleets import API_PORT
from bootgate.scope import each
from bootgate.testing import Condition, Seen, converge, faults
from bootgate.testing import converge
from bootgate.plugin import hooks
"""


def test_released_imports_work_in_a_new_process():
    subprocess.run([sys.executable, "-c", RELEASED], check=True)


@pytest.mark.parametrize(("old", "new"), aliases.MOVED.items())
def test_an_old_name_gives_the_very_same_module(old, new):
    assert importlib.import_module(old) is importlib.import_module(new)


def test_scenarios_import_only_what_users_are_told_to():
    imported = {
        node.module if isinstance(node, ast.ImportFrom) else name.name
        for file in paths.SCENARIOS.glob("*.py")
        for node in ast.walk(ast.parse(file.read_text()))
        if isinstance(node, ast.Import | ast.ImportFrom)
        for name in node.names
    }
    assert {name for name in imported if name.startswith("bootgate")} == {"bootgate.testing"}
