"""The suite's test functions, read from its source."""

import ast
import functools

from bootgate.core import paths
from bootgate.core.errors import HostError


@functools.cache
def files() -> dict[str, str]:
    """By function, its file."""
    found: dict[str, str] = {}
    for path in sorted(paths.SCENARIOS.rglob("test_*.py")):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.FunctionDef) and node.name.startswith("test_"):
                if node.name in found:
                    raise HostError(f"{found[node.name]} and {path.name} both have {node.name}")
                found[node.name] = str(path.relative_to(paths.SCENARIOS))
    return found


def function_of(test: str) -> str:
    """From an id or a name, with or without parameters."""
    return test.partition("[")[0].rpartition("::")[2]


def identify(name: str) -> str:
    if function_of(name) not in files():
        raise HostError(f"the suite has no {function_of(name)}")
    return f"{files()[function_of(name)]}::{name}"


def is_case_of(test_id: str, name: str) -> bool:
    return name in (function_of(test_id), test_id.partition("::")[2])
