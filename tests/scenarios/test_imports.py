"""People copy the scenarios, so they import only what is promised to stay."""

import ast

from bootgate.core import paths


def test_scenarios_import_only_what_users_are_told_to():
    imported = {
        node.module if isinstance(node, ast.ImportFrom) else name.name
        for file in paths.SCENARIOS.glob("*.py")
        for node in ast.walk(ast.parse(file.read_text()))
        if isinstance(node, ast.Import | ast.ImportFrom)
        for name in node.names
    }
    assert {name for name in imported if name.startswith("bootgate")} == {"bootgate.testing"}
