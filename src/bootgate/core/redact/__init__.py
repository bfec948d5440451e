"""Take tokens, keys and passwords out of files, logs and API objects.

A secret that one of a node's files gave away is remembered, and masked wherever else it turns up.
"""

import base64
import re
import threading
from collections.abc import Iterable
from typing import Any

from bootgate.core.redact import assigned, names, parsed, public, shapes
from bootgate.core.redact.names import MASK, Span

__all__ = ["MASK", "data", "file", "learn", "text"]

_SECRET_OBJECT = re.compile(r"kind\"?: *[\"']?(?:Secret|EncryptionConfiguration)\b")
_DROPPED_KEYS = ("managedFields", "kubectl.kubernetes.io/last-applied-configuration")
# Anything shorter would blank what only happens to look like it.
_SHORTEST_LEARNT = 6
_learnt: set[str] = set()
_learning = threading.Lock()


def text(content: str, known: Iterable[str] = ()) -> str:
    """For logs and messages. `known` are values that must go wherever they stand."""
    return _masked(content, _found(content), known)


def file(content: str, known: Iterable[str] = ()) -> str:
    """For the whole of a file. A part of one, such as a line of a diff, would not parse."""
    if _SECRET_OBJECT.search(content):
        return f"kind: Secret\ndata: {MASK}\n"
    return _masked(content, learn(content), known)


def learn(content: str) -> list[Span]:
    """Remember a file's secrets, and say where they are."""
    found = [*shapes.spans(content), *assigned.spans(content, in_a_file=True)]
    found += parsed.spans(content)
    values = {content[start:end].split()[-1] for start, end in found if content[start:end].strip()}
    values |= {shapes.password_in(value) for value in values}
    values = {
        value
        for value in values
        if len(value) >= _SHORTEST_LEARNT and value[0] not in "$/-" and not public.is_public(value)
    }
    with _learning:
        _learnt.update(
            values, (base64.b64encode(v.encode(errors="replace")).decode() for v in values)
        )
    return found


def data(item: Any, known: Iterable[str] = ()) -> Any:
    """A copy of decoded JSON."""
    if isinstance(item, str):
        if "\n" in item:
            # A file in a ConfigMap.
            return _masked(item, [*_found(item), *parsed.spans(item)], known)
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


def _found(content: str) -> list[Span]:
    return [*shapes.spans(content), *assigned.spans(content)]


def _argument(flag: object, item: Any, known: Iterable[str]) -> Any:
    is_flag = isinstance(flag, str) and re.fullmatch(r"-[\w-]+", flag)
    if is_flag and isinstance(item, str) and not _found(item) and _found(f"{flag} {item}"):
        return MASK
    return data(item, known)


def _masked(content: str, spans: list[Span], known: Iterable[str]) -> str:
    with _learning:
        values = [*known, *_learnt]
    for value in filter(None, values):
        if value in content:
            spans += (found.span() for found in re.finditer(re.escape(value), content))
    parts, done = [], 0
    for start, end in sorted(span for span in spans if span[0] < span[1]):
        if start >= done:
            parts += [content[done:start], MASK]
        done = max(done, end)
    return "".join([*parts, content[done:]])
