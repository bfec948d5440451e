"""A text file's change, line by line: to show it, and to apply part of it."""

import difflib
import itertools
import re
from collections.abc import Collection
from typing import NamedTuple

from bootgate.core import redact

_SHOWN, _WIDEST = 40, 300
# These are a secret from end to end, with nothing in them that redaction could know it by.
_SECRET_FILE = re.compile(
    r"(?i)shadow-?$|/\.(ssh|gnupg|aws|docker)/|netrc$|pgpass$|[._-]key$|/private/|/secrets?/"
    r"|(token|secret|passw(or)?d|credential|\.key)[^/]*$"
)
_SETTINGS_FILE = re.compile(
    r"\.(conf|conflist|toml|ya?ml|service|timer|mount|socket|sh|nft|rules|v[46])$|/kubelet$"
)
# They hold a file together and do nothing themselves.
_FRAME = re.compile(r"\s*([#;].*|\[[^=]*\]|[{}\[\],]*|(apiVersion|kind): .*|set -\w+( \w+)?)\s*")


class Step(NamedTuple):
    """One line of the old file, of the new one, or of both. A side that lacks it has ""."""

    old: str
    new: str

    @property
    def acts(self) -> bool:
        return self.old != self.new and not all(map(_FRAME.fullmatch, self))


def steps(old: str, new: str) -> list[Step]:
    before, after = (re.findall(r"[^\n]*\n|[^\n]+", text) for text in (old, new))
    return [
        Step(*pair)
        for _, a, b, c, d in difflib.SequenceMatcher(None, before, after).get_opcodes()
        for pair in itertools.zip_longest(before[a:b], after[c:d], fillvalue="")
    ]


def apply(every: list[Step], chosen: Collection[int]) -> str:
    """The old text with the chosen steps made, and all of those that do not act."""
    made = [each.old if each.acts and n not in chosen else each.new for n, each in enumerate(every)]
    *most, last = list(filter(None, made)) or [""]
    return "".join(line.removesuffix("\n") + "\n" for line in most) + last


def is_secret(path: str, text: str, mode: int) -> bool:
    private = not (mode & 0o004 or text.startswith("#!") or _SETTINGS_FILE.search(path))
    return private or (path != "/etc/passwd" and bool(_SECRET_FILE.search(path)))


def shown(old: str, new: str) -> list[str]:
    """Such as "-12: old line" and "+12: new line", with secrets masked."""
    before, after = (redact.file(printable(text)).splitlines() for text in (old, new))
    lines = []
    for tag, a, b, c, d in difflib.SequenceMatcher(None, before, after).get_opcodes():
        if tag != "equal":
            lines += [f"-{index + 1}: {before[index][:_WIDEST]}" for index in range(a, b)]
            lines += [f"+{index + 1}: {after[index][:_WIDEST]}" for index in range(c, d)]
    if len(lines) > _SHOWN:
        lines[_SHOWN:] = [f"... and {len(lines) - _SHOWN} more lines"]
    return lines


def printable(text: str) -> str:
    """A file's name or content need not be UTF-8."""
    return text.encode(errors="surrogateescape").decode(errors="backslashreplace")
