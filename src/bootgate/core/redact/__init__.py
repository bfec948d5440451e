"""Take tokens, keys and passwords out of files, logs and API objects.

Patterns never know every format, so they are only for what everyone on the node may read. No
other file's content belongs in a report, masked or not.
"""

import base64
import re
import threading
from collections.abc import Iterable
from typing import Any

from bootgate.core.redact import assigned, environment, names, nested, shapes
from bootgate.core.redact.names import MASK, Span

__all__ = ["MASK", "data", "file", "learn", "text"]

_SECRET_OBJECT = re.compile(r"kind\"?: *[\"']?(?:Secret|EncryptionConfiguration)\b")
_DROPPED_KEYS = ("managedFields", "kubectl.kubernetes.io/last-applied-configuration")
_RANDOM = re.compile(shapes.RANDOM)
_REST_OF_LINE = re.compile(r"\S[^\n]*(?<!\r)")
# Each value that is remembered costs a pass over every later text.
_MOST_OF_A_FILE, _MOST_LEARNT = 100, 2000
_learnt: set[str] = set()
_learning = threading.Lock()


def text(content: str, known: Iterable[str] = ()) -> str:
    """For logs and messages. `known` are values that must go wherever they stand."""
    return _masked(content, _in_text(content), known)


def file(content: str, known: Iterable[str] = (), *, path: str = "", env: bool = False) -> str:
    """For the whole of a file, since a part would not parse. Each line keeps its number.

    An environment file loses all its values. It is known by its `path` or its form, or by `env`
    if a unit names it.
    """
    found = [*_in_text(content, in_a_file=True), *nested.spans(content, and_variables=True)]
    if env or environment.is_file(path, content):
        found += environment.in_file(content)
    if kind := _SECRET_OBJECT.search(content):
        found += [(0, kind.start()), (kind.end(), len(content))]
    return _masked(content, found, known)


def learn(content: str) -> None:
    """Remember a file's secrets, to mask them wherever else they turn up."""
    found = [*shapes.spans(content), *assigned.spans(content, in_a_file=True)]
    found += nested.spans(content)
    words = [word for span in found for word in content[slice(*span)].split()[-1:]]
    variables = (content[slice(*span)] for span in environment.in_units(content))
    words += filter(_RANDOM.fullmatch, variables)
    words += [shapes.password_in(word) for word in words]
    values = list(dict.fromkeys(filter(names.is_made_up, words)))[:_MOST_OF_A_FILE]
    values += [base64.b64encode(each.encode(errors="replace")).decode() for each in values]
    with _learning:
        _learnt.update(values[: _MOST_LEARNT - len(_learnt)])


def data(item: Any, known: Iterable[str] = ()) -> Any:
    """A copy of decoded JSON."""
    if isinstance(item, str):
        if "\n" in item:
            # A file in a ConfigMap.
            return _masked(item, [*_in_text(item), *nested.spans(item)], known)
        return text(item, known) if len(item) > 7 else item
    if isinstance(item, list):
        return [_argument(flag, each, known) for flag, each in zip(["", *item], item, strict=False)]
    if not isinstance(item, dict):
        return item
    named = names.is_secret(str(item.get("name") or item.get("key") or ""))
    return {
        key: MASK
        if isinstance(value, str)
        and (names.is_secret(key) or (named and key == "value"))
        and not names.is_harmless(value, key)
        else data(value, known)
        for key, value in item.items()
        if key not in _DROPPED_KEYS
    }


def _in_text(content: str, *, in_a_file: bool = False) -> list[Span]:
    named = assigned.spans(content, in_a_file=in_a_file)
    return [*shapes.spans(content), *named, *environment.in_units(content)]


def _argument(flag: object, item: Any, known: Iterable[str]) -> Any:
    is_flag = isinstance(flag, str) and re.fullmatch(r"-[\w-]+", flag)
    if is_flag and isinstance(item, str) and not _in_text(item) and _in_text(f"{flag} {item}"):
        return MASK
    return data(item, known)


def _masked(content: str, spans: list[Span], known: Iterable[str]) -> str:
    with _learning:
        values = [*known, *_learnt]
    for value in filter(None, values):
        if value in content:
            spans += (found.span() for found in re.finditer(re.escape(value), content))
    joined: list[Span] = []
    for start, end in sorted(span for span in spans if span[0] < span[1]):
        if joined and start <= joined[-1][1]:
            start, end = joined[-1][0], max(end, joined.pop()[1])
        joined.append((start, end))
    parts, done = [], 0
    for start, end in joined:
        parts += [content[done:start], _REST_OF_LINE.sub(MASK, content[start:end])]
        done = end
    return "".join([*parts, content[done:]])
