"""docs/reference/, written from the code by `make reference`."""

import ast
import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, get_args

import click
from pydantic import BaseModel
from pydantic.alias_generators import to_camel
from pydantic.fields import FieldInfo

from bootgate import cli
from bootgate.config.profile import Profile
from bootgate.core import paths
from bootgate.inspection.diagnosis import baseline  # noqa: F401 - it defines a finding.
from bootgate.inspection.rule import CATALOG

FOLDER = paths.DATA / "docs/reference"
_WIDTH = 100


def pages() -> dict[Path, str]:
    parts: dict[str, Callable[[], Iterable[str]]] = {
        "options": _options,
        "profile": _profile,
        "scenarios": _scenarios,
        "findings": _findings,
    }
    note = "<!-- `make reference` writes this page from the code. -->"
    return {FOLDER / f"{name}.md": "\n\n".join([note, *of()]) + "\n" for name, of in parts.items()}


def _options() -> Iterator[str]:
    yield "# Commands and options"
    yield from _command(click.Context(cli.commands, info_name="bootgate", terminal_width=_WIDTH))


def _command(context: click.Context) -> Iterator[str]:
    yield f"## {context.command_path}\n\n```text\n{context.get_help()}\n```"
    if isinstance(group := context.command, click.Group):
        for name in group.list_commands(context):
            if (command := group.get_command(context, name)) and not command.hidden:
                yield from _command(click.Context(command, context, name))


def _profile() -> Iterator[str]:
    yield "# Profile keys\n\nA profile says [which cluster to build](../clusters.md)."
    yield _table(("Key", "Default", "Meaning"), _keys(Profile))


def _keys(model: type[BaseModel], above: str = "") -> Iterator[Sequence[str]]:
    for name, field in model.model_fields.items():
        if field.description and name != "origin":
            key = above + to_camel(name)
            yield f"`{key}`", _default(field), field.description
            for inner in _models(field.annotation):
                yield from _keys(inner, f"{key}[]." if field.default == () else f"{key}.")


def _default(field: FieldInfo) -> str:
    plain = isinstance(field.default, (str, int)) and field.default != ""
    return f"`{str(field.default).lower()}`" if plain else ""


def _models(annotation: Any) -> list[type[BaseModel]]:
    if BaseModel in getattr(annotation, "__mro__", ()):
        return [annotation]
    return [model for part in get_args(annotation) for model in _models(part)]


def _scenarios() -> Iterator[str]:
    yield "# Scenarios\n\n[What bootgate checks](../checks.md) explains the suites and the stages."
    for file in sorted(paths.SCENARIOS.rglob("test_*.py")):
        module = ast.parse(file.read_bytes())
        yield f"## {file.relative_to(paths.SCENARIOS)}\n\n{_promise(module, file.name)}"
        tests = (node for node in module.body if isinstance(node, ast.FunctionDef))
        rows = [(f"`{t.name}`", _promise(t, t.name)) for t in tests if t.name.startswith("test_")]
        yield _table(("Test", "Promise"), rows)


def _promise(node: ast.Module | ast.FunctionDef, name: str) -> str:
    if not (docstring := ast.get_docstring(node)):
        raise ValueError(f"{name} has no docstring that states its promise")
    return " ".join(docstring.partition("\n\n")[0].split())


def _findings() -> Iterator[str]:
    yield (
        "# Findings\n\nA finding names one thing that is wrong. Its id never changes its meaning. "
        "They are listed by layer,\nfrom the bottom up; "
        "[troubleshooting](../troubleshooting.md) starts from the symptom."
    )
    for layer, kinds in itertools.groupby(CATALOG.items(), lambda pair: pair[1].layer):
        yield f"## {layer}"
        yield _table(
            ("Id", "Meaning", "Fix"),
            [(f"`{name}`", kind.meaning, kind.fix) for name, kind in kinds],
        )


def _table(head: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    def line(cells: Sequence[str]) -> str:
        return "| " + " | ".join(" ".join(c.split()).replace("|", r"\|") for c in cells) + " |"

    return "\n".join([line(head), "|---" * len(head) + "|", *map(line, rows)])


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    for page, text in pages().items():
        page.write_text(text)
