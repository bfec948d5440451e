"""Read users' text and YAML as people really save them, and refuse the rest by file and line."""

import difflib
import math
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, ClassVar, TypeVar

import charset_normalizer
import yaml
from pydantic import BaseModel, ConfigDict, ValidationError, model_validator
from pydantic.alias_generators import to_camel

from bootgate.core.errors import UsageError

MAX_SETTINGS_BYTES = 256 << 10
MAX_TEXT_BYTES = 16 << 20
MAX_DEPTH = 64
# What aliases may add once they are expanded. It stops a "billion laughs" file.
MAX_ALIASED_VALUES = 10_000
# A long text counts as several values.
_CHARACTERS_PER_VALUE = 100

_Loader: Any = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_TAG = "tag:yaml.org,2002:"
_ENCODINGS = "utf_8 utf_16 utf_16_le utf_16_be utf_32 utf_32_le utf_32_be cp1252 latin_1"


class Refusal(ValueError):
    """For a model's validators: `at` is the path of the key whose line the message names."""

    def __init__(self, message: str, *at: str | int) -> None:
        super().__init__(message)
        self.at = at


class SettingsFile(BaseModel):
    """A mapping in a user's file. Keys match whatever their case, dashes and underscores."""

    model_config = ConfigDict(frozen=True, str_strip_whitespace=True, defer_build=True)
    # Keys whose absence widens something, so that a template's unset variable is no absence.
    NEVER_BLANK: ClassVar[tuple[str, ...]] = ()

    @model_validator(mode="before")
    @classmethod
    def _match_keys(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        fields = {fold(name): name for name in cls.model_fields}
        matched: dict[str, Any] = {}
        for key, value in given.items():
            name = fields.get(fold(key))
            if name is None:
                raise Refusal(f"unknown key; {suggest(key, map(to_camel, fields.values()))}", key)
            if name in matched:
                raise Refusal("this key is set twice; keep one", key)
            if name in cls.NEVER_BLANK and not str(value or "").strip():
                raise Refusal("it is blank; give a value, or remove the key", key)
            matched[name] = value
        return {name: value for name, value in matched.items() if value is not None}


S = TypeVar("S", bound=SettingsFile)


def fold(word: str) -> str:
    return re.sub(r"[-_\s]", "", word).lower()


def suggest(word: str, choices: Iterable[str]) -> str:
    known = {fold(choice): choice for choice in choices}
    close = difflib.get_close_matches(fold(word), known, n=1)
    return (
        f"did you mean {known[close[0]]}?" if close else f"use one of {', '.join(known.values())}"
    )


def read_text(path: Path, limit: int = MAX_TEXT_BYTES) -> str:
    """The file's text with no byte order mark, and with Unix line ends."""
    try:
        with path.open("rb") as file:
            data = file.read(limit + 1)
    except (OSError, ValueError) as error:
        raise UsageError(f"{path}: cannot read it: {getattr(error, 'strerror', error)}") from error
    if len(data) > limit:
        raise UsageError(f"{path}: larger than the limit of {limit >> 10} KiB")
    # The library expects prose, and would give up on the symbols of a script or of YAML.
    readings = charset_normalizer.from_bytes(
        data,
        steps=1,
        chunk_size=128,
        threshold=math.inf,
        cp_isolation=_ENCODINGS.split(),
        preemptive_behaviour=False,
    )
    for text in map(str, readings):
        if "\0" not in text and min(text, default="").isascii():
            # A comment in some other code page must not spoil the rest.
            text = re.sub("[\x80-\x9f]", "\ufffd", text.removeprefix("ï»¿"))
            return re.sub(r"\r+\n|\r", "\n", text)
    raise UsageError(f"{path}: not a text file")


def read_settings(path: Path, model: type[S]) -> S:
    """Validate a YAML file. Values reach the model as typed, so that `1.30` keeps its zero."""
    with _yaml_errors(path):
        # Text pasted from a web page has no-break spaces.
        roots = _compose(read_text(path, MAX_SETTINGS_BYTES).replace("\xa0", " "), path)
        if len(roots) > 1:
            raise UsageError(f"{_place(path, roots[1])}: a second YAML document; keep one")
        given = _as_typed(roots[0], path) if roots else {}
    try:
        return model.model_validate(given, context={"folder": path.absolute().parent})
    except ValidationError as error:
        root = roots[0] if roots else None
        problems = [_explain(problem, root, path) for problem in error.errors()[:10]]
        raise UsageError("\n".join(problems)) from None


def read_documents(path: Path) -> list[dict[str, Any]]:
    """Every object of a manifest, with its numbers and booleans. Empty documents are dropped."""
    return parse_documents(read_text(path), path)


def parse_documents(text: str, source: Path | str) -> list[dict[str, Any]]:
    with _yaml_errors(source):
        roots = _compose(text, source)
        for root in roots:
            if not isinstance(root, yaml.MappingNode):
                raise UsageError(f"{_place(source, root)}: expected `key: value` lines")
        return [_ManifestLoader("").construct_document(root) for root in roots]


def parse_generated(text: str, source: Path | str) -> list[dict[str, Any]]:
    """The objects that a program such as helm printed. As for it, the last of two keys wins."""
    with _yaml_errors(source):
        return [each for each in yaml.load_all(text, _ManifestLoader) if each]


class _ManifestLoader(_Loader):  # type: ignore[misc]
    """Gives only what JSON can carry to an API server."""

    def text(self, node: yaml.ScalarNode) -> Any:
        return node.value

    def number_or_text(self, node: yaml.ScalarNode) -> Any:
        if ":" in node.value:  # YAML 1.1 would read 22:22 in base 60.
            return node.value
        if node.tag == _TAG + "int":
            return self.construct_yaml_int(node)
        is_version = re.fullmatch(r"1\.[1-9]0", node.value)
        return node.value if is_version else self.construct_yaml_float(node)


# Go reads these as numbers, and helm prints a million as 1e+06.
_ManifestLoader.add_implicit_resolver(_TAG + "int", re.compile(r"0o[0-7]+$"), "0")
_ManifestLoader.add_implicit_resolver(_TAG + "float", re.compile(r"\de[-+]\d\d$"), "123456789")
for _name in ("int", "float"):
    _ManifestLoader.add_constructor(_TAG + _name, _ManifestLoader.number_or_text)
for _name in ("timestamp", "value", "binary"):
    _ManifestLoader.add_constructor(_TAG + _name, _ManifestLoader.text)


def _place(source: Path | str, where: Any) -> str:
    return f"{source}:{where.start_mark.line + 1}"


@contextmanager
def _yaml_errors(source: Path | str) -> Iterator[None]:
    try:
        yield
    except yaml.MarkedYAMLError as error:
        line = f":{error.problem_mark.line + 1}" if error.problem_mark else ""
        raise UsageError(
            f"{source}{line}: not valid YAML: {error.problem}; "
            "check the quotes, and indent with spaces, not tabs"
        ) from error
    except (yaml.YAMLError, ValueError, KeyError, IndexError) as error:
        raise UsageError(f"{source}: not valid YAML: {' '.join(str(error).split())}") from error


def _compose(text: str, source: Path | str) -> list[yaml.Node]:
    _check_limits(text, source)
    roots = [root for root in yaml.compose_all(text, _ManifestLoader) if root.tag != _TAG + "null"]
    for root in roots:
        _check_keys(root, source)
    return roots


def _check_limits(text: str, source: Path | str) -> None:
    """Works on the parser's events: building the tree first could exhaust the stack."""
    anchored: dict[str | None, tuple[int, int]] = {}  # Size and height.
    enclosing: list[list[Any]] = [[None, 0, 0]]  # Anchor, size and height so far.
    aliased = 0
    for event in yaml.parse(text, _Loader):
        anchor, size, height = None, 0, 0
        if isinstance(event, yaml.CollectionStartEvent):
            anchored.pop(event.anchor, None)
            enclosing.append([event.anchor, 1, 0])
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, size, height = enclosing.pop()
        elif isinstance(event, yaml.ScalarEvent):
            anchor, size = event.anchor, 1 + len(event.value) // _CHARACTERS_PER_VALUE
        elif isinstance(event, yaml.AliasEvent):
            if event.anchor not in anchored:
                raise UsageError(f"{_place(source, event)}: no &{event.anchor} ends above here")
            size, height = anchored[event.anchor]
            aliased += size
        if anchor:
            anchored[anchor] = size, height
        enclosing[-1][1] += size
        enclosing[-1][2] = max(enclosing[-1][2], height + 1)
        if len(enclosing) - 1 + height > MAX_DEPTH:
            raise UsageError(f"{_place(source, event)}: nested deeper than {MAX_DEPTH} levels")
        if aliased > MAX_ALIASED_VALUES:
            raise UsageError(
                f"{_place(source, event)}: aliases expand to more than {MAX_ALIASED_VALUES} values"
            )


def _check_keys(node: yaml.Node, source: Path | str) -> None:
    if isinstance(node, yaml.SequenceNode):
        for item in node.value:
            _check_keys(item, source)
    elif isinstance(node, yaml.MappingNode):
        lines: dict[str, int] = {}
        for key, value in node.value:
            if not isinstance(key, yaml.ScalarNode):
                raise UsageError(f"{_place(source, key)}: a key must be plain text")
            if key.value in lines:
                first = lines[key.value]
                raise UsageError(f"{_place(source, key)}: {key.value} is already on line {first}")
            lines[key.value] = key.start_mark.line + 1
            _check_keys(value, source)


def _as_typed(node: yaml.Node, source: Path) -> Any:
    if not node.tag.startswith(_TAG):
        raise UsageError(f"{_place(source, node)}: the tag {node.tag} means nothing here")
    if isinstance(node, yaml.SequenceNode):
        return [_as_typed(item, source) for item in node.value]
    if isinstance(node, yaml.MappingNode):
        _ManifestLoader("").flatten_mapping(node)
        return {key.value: _as_typed(value, source) for key, value in node.value}
    return None if node.tag == _TAG + "null" else node.value


def _explain(problem: Any, root: yaml.Node | None, source: Path) -> str:
    cause = problem.get("ctx", {}).get("error")
    keys = (*problem["loc"], *getattr(cause, "at", ()))
    message = str(cause) if cause else _plain_message(problem)
    node, place, label = root, _place(source, root) if root else str(source), ""
    for key in keys:
        if isinstance(key, int):
            if isinstance(node, yaml.SequenceNode):
                node = node.value[key]
                place = _place(source, node)
            continue
        if isinstance(node, yaml.SequenceNode):  # A bare list that the model put under this key.
            continue
        pairs = node.value if isinstance(node, yaml.MappingNode) else []
        found = [pair for pair in pairs if fold(pair[0].value) == fold(key)]
        label, node = to_camel(key), None
        if found:
            name, node = found[-1]
            label, place = name.value, _place(source, name)
    return f"{place}: {label}: {message}" if label else f"{place}: {message}"


def _plain_message(problem: Any) -> str:
    kind = problem["type"].split("_")[0]
    if kind == "missing":
        return "this key is required"
    expected = {
        "bool": "true or false",
        "int": "a whole number",
        "model": "`key: value` lines",
        "string": "a single value",
        "tuple": "a list",
    }.get(kind)
    given = repr(problem["input"])[:60]
    return f"expected {expected}, not {given}" if expected else f"{problem['msg']}, not {given}"
