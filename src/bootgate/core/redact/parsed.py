"""Secrets by their place in a file's structure, however they are spelt there."""

import json
import re
import shlex
import sys
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import yaml

from bootgate.core.redact import names, public
from bootgate.core.redact.names import Span

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

_LARGEST = 256 << 10
_DEEPEST = 100
_Loader: Any = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
# All that is below one of these is secret, whatever it is called.
_HEADERS = re.compile(r"(?i)(http_?)?headers?|stringData")
# Beside a secret, these only say whose it is and how it is got.
_LABELS = re.compile(r"(?i)user(name)?|name|type|mode|kind|apiVersion|path|host|secretName|.*File")
_ENVIRONMENT = re.compile(r"^[ \t]*(?:Default)?Environment[ \t]*=((?:\\\n|.)*)", re.MULTILINE)


def spans(content: str) -> Iterator[Span]:
    if len(content) > _LARGEST:
        return
    for value in (*_in_toml(content), *_in_unit(content)):
        for part in {value, json.dumps(value)[1:-1], *value.splitlines()}:
            if part.strip():
                whole = rf"(?<![^\W_]){re.escape(part.strip())}(?![^\W_])"
                yield from (found.span() for found in re.finditer(whole, content))
    yield from _in_yaml(content)


def is_covered(key: str, inherited: bool) -> bool:
    """Whether what is under `key` is secret, given whether what holds it is."""
    own = names.is_secret(key) or _HEADERS.fullmatch(key)
    return bool(own or (inherited and not _LABELS.fullmatch(key)))


def is_odd(value: str) -> bool:
    """Whether a variable's value could be a secret, though its name says nothing of the kind."""
    one_word = re.fullmatch(r"[^\s/.,:=$-][^\s/.,:]{7,}", value)
    return bool(one_word and re.search(r"[A-Z0-9]", value)) and not public.is_public(value)


def _in_toml(content: str) -> Iterator[str]:
    def walk(item: Any, secret: bool) -> Iterator[str]:
        if isinstance(item, dict):
            for key, value in item.items():
                yield from walk(value, is_covered(key, secret))
        elif isinstance(item, list):
            for each in item:
                yield from walk(each, secret)
        elif secret and isinstance(item, str) and not names.is_harmless(item):
            yield item

    with suppress(ValueError, RecursionError):
        yield from walk(tomllib.loads(content), False)


def _in_unit(content: str) -> Iterator[str]:
    for line in _ENVIRONMENT.findall(content):
        with suppress(ValueError):
            for name, _, value in (
                w.partition("=") for w in shlex.split(line.replace("\\\n", " "))
            ):
                if is_odd(value) or (names.is_secret(name) and not names.is_harmless(value, name)):
                    yield value


def _in_yaml(content: str) -> Iterator[Span]:
    """And JSON, which is YAML. By the parser's events, so that aliases cost nothing."""
    starts = [0, *(found.end() for found in re.finditer("\r\n|[\n\r\x85\u2028\u2029]", content))]
    # For each open collection: whether it is secret, whether it is a map, and its pending key.
    enclosing: list[list[Any]] = [[False, False, None]]
    with suppress(yaml.YAMLError, ValueError, IndexError):
        for event in yaml.parse(content.replace("\t", " "), _Loader):
            if isinstance(event, yaml.CollectionEndEvent):
                enclosing.pop()
            if not isinstance(event, yaml.NodeEvent) or len(enclosing) > _DEEPEST:
                continue
            secret, is_map, key = enclosing[-1]
            if is_map and key is None and isinstance(event, yaml.ScalarEvent):
                enclosing[-1][2] = event.value
                continue
            # A line of a script may parse as a key, but not as a key of one word.
            secret = is_covered(key, secret) if key and " " not in key else secret
            enclosing[-1][2] = None
            if isinstance(event, yaml.CollectionStartEvent):
                inherits = secret and key not in ("authorization", "secret")
                enclosing.append([inherits, isinstance(event, yaml.MappingStartEvent), None])
            elif secret and isinstance(event, yaml.ScalarEvent):
                marks: Any = event.start_mark, event.end_mark
                start, end = (starts[mark.line] + mark.column for mark in marks)
                if not names.is_harmless(event.value, key or ""):
                    yield _inside(content, start, end)


def _inside(content: str, start: int, end: int) -> Span:
    """Less its quotes, or a block's first line, so that the file still parses."""
    written = content[start:end].rstrip()
    if written[0] in "\"'":
        return start + 1, start + len(written) - 1
    head = re.match(r"[|>].*\n\s*", written)
    return start + (head.end() if head else 0), start + len(written)
