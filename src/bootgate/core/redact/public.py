"""Text for all to read, such as a pull request's summary, that is safe whatever a node held.

No secret has to be recognised. A word stays only if it is already public, because bootgate's own
source has it, or if it is a small number.
"""

import functools
import re
from collections.abc import Collection
from pathlib import Path

from bootgate.core import paths

HIDDEN = "…"
_SOURCES = (".py", ".yaml", ".toml", ".conf", ".service", ".sh")
# What holds together as one name or value. A password's symbols do not split it.
_PIECE = re.compile(r"[^\s\"'`()\[\]{}<>=,;:/\\|._…-]+")
_WORD = re.compile(r"[^\W_]+")
_NUMBER = re.compile(r"v?\d{1,5}(?:[a-z]{1,2}|[KMGT]i?B?)?|v\d(?:alpha|beta)\d")
_CAMEL = re.compile(r"[A-Z]?[a-z]{2,}|[A-Z]{2,4}(?![a-z])")


def words(text: str, also: Collection[str] = ()) -> str:
    """`also` are texts whose words may be shown too, such as the names of the nodes."""
    allowed = {piece for each in also for piece in _PIECE.findall(each)}
    return _PIECE.sub(lambda p: p[0] if p[0] in allowed or _is_known(p[0]) else HIDDEN, text)


def is_public(text: str) -> bool:
    return all(map(_is_known, _PIECE.findall(text)))


@functools.lru_cache(maxsize=4096)
def _is_known(piece: str) -> bool:
    found = _WORD.findall(piece)
    if len(found) != 1:
        return not found and len(piece) < 4
    word, known = found[0], _vocabulary()
    if word in known or _NUMBER.fullmatch(word):
        return True
    parts = _CAMEL.findall(word)
    return "".join(parts) == word and all(part.lower() in known for part in parts)


@functools.cache
def _vocabulary() -> frozenset[str]:
    roots = (Path(__file__).parents[2], paths.SCENARIOS, paths.MANIFESTS, paths.CLUSTERS)
    files = {file for root in roots for file in root.rglob("*") if file.suffix in _SOURCES}
    found = {word for file in files for word in _WORD.findall(file.read_text(encoding="utf-8"))}
    return frozenset(found | {word.lower() for word in found})
