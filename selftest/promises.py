"""docs/promises.md, written from the scenarios' docstrings by `make promises`."""

import ast
from collections.abc import Iterator
from pathlib import Path

from bootgate.core import paths

_HEAD = """# What each scenario promises

`make promises` writes this page from the docstrings in `e2e/`. [Scenarios](scenarios.md) explains
the suites and the stages.
"""


def page() -> str:
    files = sorted(paths.SCENARIOS.rglob("test_*.py"))
    return "\n".join([_HEAD, *(line for file in files for line in _section(file))])


def _section(file: Path) -> Iterator[str]:
    module = ast.parse(file.read_bytes())
    yield f"## {file.relative_to(paths.SCENARIOS)}\n\n{_promise(module, file.name)}\n"
    yield "| Test | Promise |\n|---|---|"
    for node in module.body:
        if isinstance(node, ast.FunctionDef) and node.name.startswith("test_"):
            yield f"| `{node.name}` | {_promise(node, node.name)} |"
    yield ""


def _promise(node: ast.Module | ast.FunctionDef, name: str) -> str:
    if not (docstring := ast.get_docstring(node)):
        raise ValueError(f"{name} has no docstring that states its promise")
    return " ".join(docstring.partition("\n\n")[0].split()).replace("|", r"\|")


if __name__ == "__main__":
    print(page(), end="")
