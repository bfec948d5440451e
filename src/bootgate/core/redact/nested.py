"""Secrets by what encloses them in a file: a table of TOML, or a key of YAML or JSON."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import yaml

from bootgate.core.redact import assigned, names
from bootgate.core.redact.names import Span

_DEEPEST = 100
_Loader: Any = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
# All that is below one of these is secret, whatever it is called.
_HEADERS = re.compile(r"(?i)(http_?)?headers?|stringData")
_VARIABLES = ("env", "environment", "extraEnvs")
# Beside a secret, these only say whose it is and how it is got.
_LABELS = re.compile(r"(?i)user(name)?|name|type|mode|kind|apiVersion|path|host|secretName|.*File")
_TOML = re.compile(
    r"^[ \t]*\[(?P<table>[^\n=]*)\][ \t]*(?:#.*|\r)?$|[{}]"
    r"|(?<![\w.\"'-])(?P<key>[\w.\"'-]+)[ \t]*=[ \t]*",
    re.MULTILINE,
)


def spans(content: str, *, and_variables: bool = False) -> Iterator[Span]:
    yield from _in_toml(content)
    yield from _in_yaml(content, _VARIABLES if and_variables else ())


def _is_covered(key: str, inherited: bool) -> bool:
    """Whether what is under `key` is secret, given whether what holds it is."""
    own = names.is_secret(key) or _HEADERS.fullmatch(key)
    return bool(own or (inherited and not _LABELS.fullmatch(key)))


def _in_toml(content: str) -> Iterator[Span]:
    # Whether each open table is secret: the one under a heading, then those in braces.
    enclosing, at = [False], 0
    while found := _TOML.search(content, at):
        at, table, key = found.end(), found["table"], found["key"]
        if table is not None:
            enclosing = [_is_covered(table.rpartition(".")[2].strip("[]\"' "), False)]
        elif key:
            *above, name = key.replace('"', "").replace("'", "").split(".")
            inherited = enclosing[-1] or any(map(_HEADERS.fullmatch, above))
            if content.startswith("{", at):
                enclosing.append(_is_covered(name, inherited))
                at += 1
            elif inherited and _is_covered(name, inherited):
                for span in assigned.value_at(content, at):
                    at = max(at, span[1])
                    if not names.is_harmless(content[slice(*span)], name):
                        yield span
        elif found[0] == "{":
            enclosing.append(enclosing[-1])
        elif len(enclosing) > 1:
            enclosing.pop()


def _in_yaml(content: str, also: tuple[str, ...]) -> Iterator[Span]:
    """And JSON, which is YAML. By the parser's events, so that aliases cost nothing."""
    starts = [0, *(found.end() for found in re.finditer("\r\n|[\n\r\x85\u2028\u2029]", content))]

    def place(mark: Any) -> int:
        return int(starts[mark.line] + mark.column)

    # For each open collection: whether it is secret, whether it is a map, and its pending key.
    enclosing: list[list[Any]] = [[False, False, None]]
    with suppress(yaml.YAMLError, ValueError, IndexError):
        for event in yaml.parse(content.replace("\t", " "), _Loader):
            if isinstance(event, yaml.CollectionEndEvent):
                enclosing.pop()
            if len(enclosing) > _DEEPEST:
                # The parser slows down with each level.
                yield place(event.start_mark), len(content)
                return
            if not isinstance(event, yaml.NodeEvent):
                continue
            secret, is_map, key = enclosing[-1]
            if is_map and key is None and isinstance(event, yaml.ScalarEvent):
                enclosing[-1][2] = event.value
                continue
            # A line of a script may parse as a key, but not as a key of one word.
            secret = _is_covered(key, secret) if key and " " not in key else secret
            enclosing[-1][2] = None
            if isinstance(event, yaml.CollectionStartEvent):
                inherits = key in also or (secret and key not in ("authorization", "secret"))
                enclosing.append([inherits, isinstance(event, yaml.MappingStartEvent), None])
            elif secret and not names.is_harmless(getattr(event, "value", ""), key or ""):
                yield _inside(content, place(event.start_mark), place(event.end_mark))


def _inside(content: str, start: int, end: int) -> Span:
    """Less its quotes, or a block's first line, so that the file still parses."""
    written = content[start:end].rstrip()
    if written[0] in "\"'":
        return start + 1, start + len(written) - 1
    head = re.match(r"[|>].*\n\s*", written)
    return start + (head.end() if head else 0), start + len(written)
