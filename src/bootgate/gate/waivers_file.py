"""Add waivers to a user's file and drop some, leaving every other line as it was typed."""

import json
import re
import tempfile
import textwrap
from collections.abc import Collection, Sequence
from pathlib import Path

import yaml

from bootgate.config import userfile
from bootgate.core.errors import UsageError
from bootgate.gate import waivers
from bootgate.gate.waivers import Entry, Waiver


def adding(path: Path, entries: Sequence[Entry]) -> str:
    """The file's new text. The file need not exist."""
    before, text = _read(path)
    root, items = _parsed(text)
    indented = textwrap.indent(waivers.as_yaml(entries), "  ")
    if items is None:
        text = f"{_without(text, root)}waivers:\n{indented}"
    elif not items.value and not (root is not items and getattr(root, "flow_style", False)):
        text = _without(text, items) + indented
    elif getattr(items, "flow_style", False):
        written = ", ".join(json.dumps(each, default=str, ensure_ascii=False) for each in entries)
        at = items.value[-1].end_mark.index if items.value else items.start_mark.index + 1
        text = f"{text[:at]}{', ' * bool(items.value)}{written}{text[at:]}"
    else:
        added = textwrap.indent(waivers.as_yaml(entries), " " * items.start_mark.column)
        text = text[: items.end_mark.index] + added + text[items.end_mark.index :]
    return _checked(path, text, [*before, *map(Waiver.model_validate, entries)])


def dropping(path: Path, used: Collection[Waiver]) -> str:
    """The file's new text. Comments on lines of their own stay."""
    before, text = _read(path)
    _, items = _parsed(text)
    assert items
    for waiver, item in reversed(list(zip(before, items.value, strict=True))):
        if waiver not in used:
            continue
        start, end = item.start_mark.index, _end(item)
        if getattr(items, "flow_style", False):
            rest, followed = re.subn(r"\A\s*,", "", text[end:])
            text = (text[:start] if followed else re.sub(r",\s*\Z", "", text[:start])) + rest
        else:
            start = [*re.finditer(r"(?m)^ *-(?=\s)", text[:start])][-1].start()
            end = text.index("\n", end - 1) + 1
            text = text[:start] + "".join(re.findall(r"(?m)^ *#.*\n", text[start:end])) + text[end:]
    return _checked(path, text, [each for each in before if each not in used])


def _read(path: Path) -> tuple[tuple[Waiver, ...], str]:
    if not path.exists():
        return (), ""
    before, text = waivers.load(path), userfile.read_text(path)
    return before, text if text.endswith("\n") or not text else text + "\n"


def _parsed(text: str) -> tuple[yaml.Node | None, yaml.Node | None]:
    """The document, and what stands in the place of the list."""
    roots = yaml.compose_all(re.sub("[\t\xa0]", " ", text), yaml.SafeLoader)
    root = next((each for each in roots if not isinstance(each, yaml.ScalarNode)), None)
    if isinstance(root, yaml.MappingNode):
        value = root.value[0][1] if root.value else None
        if isinstance(value, yaml.ScalarNode):
            value.value = []
        return root, value
    return root, root


def _without(text: str, node: yaml.Node | None) -> str:
    if node is None:
        return text
    return text[: node.start_mark.index].rstrip(" ") + text[node.end_mark.index :]


def _end(node: yaml.Node) -> int:
    """A block's own end lies after the comments that follow it."""
    if isinstance(node, yaml.MappingNode) and not node.flow_style:
        return max(int(part.end_mark.index) for pair in node.value for part in pair)
    return int(node.end_mark.index)


def _checked(path: Path, text: str, wanted: Sequence[Waiver]) -> str:
    """YAML has many forms, such as aliases, so the result is read back before it is trusted."""
    with tempfile.TemporaryDirectory() as folder:
        (trial := Path(folder, path.name)).write_text(text, encoding="utf-8")
        try:
            right, why = list(waivers.load(trial)) == list(wanted), ""
        except UsageError as error:
            right, why = False, f" ({str(error).rpartition(f'{folder}/')[2]})"
    if not right:
        raise UsageError(
            f"{path} was left alone, since the edit would spoil it{why}; "
            "write it as a plain list, with no anchors"
        )
    return text.replace("\n", "\r\n") if path.exists() and b"\r\n" in path.read_bytes() else text
