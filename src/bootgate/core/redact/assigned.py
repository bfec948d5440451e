"""Secrets that follow their name, in a log, a script, a unit or a file that does not parse."""

import re
from collections.abc import Iterator

from bootgate.core.redact import names
from bootgate.core.redact.names import Span

_LONGEST_NAME = 100
_REST_OF_NAME = re.compile(rf"[\w.-]{{0,{_LONGEST_NAME}}}")
_START_OF_NAME = re.compile(r"(?<![\w.-])[\w.-]*\Z")
_QUOTED = re.compile(
    r'"""(.*?)(?:"""(?!")|\Z)|'
    r"'''(.*?)(?:'''(?!')|\Z)"
    r'|\\"((?:(?!\\")[^\n])*)\\"|"((?:\\.|[^"\\\n])*)"'
    r"|'((?:''|[^'\n])*)'"
    r"|[\"']([^\n]*)",
    re.DOTALL,
)
_BARE = re.compile(r"(?:\\ |(?!\\?\"(?:[,\]}\s]|$))\S)+")
_IN_QUOTES = {'"': re.compile(r'(?:\\.|[^"\\\n])+'), "'": re.compile(r"[^'\n]+")}
_LINE = re.compile(r"(?:\\\n|[^\r\n])+")
_LINE_START = re.compile(r"[ \t#;-]*(?:export +)?")
_LIST = re.compile(r"""\[(?:"(?:\\.|[^"\\])*"?|'[^']*'?|[^\]"']){0,2000}\]?""")
_BLOCK = re.compile(r"[|>][-+0-9]*[ \t]*\r?\n(( +).*(?:\n+\2.*)*)")
_SCHEME = re.compile(r"(?i:basic|bearer|token|negotiate|digest|api-?key) +(?=\S)")
_ASSIGNS = re.compile(r"[\"'\\\]]*[ \t]*(?::=|=>|[:=])[ \t]*")
# The next argument: after a space, on a continued line, or as the next item of a list.
_NEXT_ARGUMENT = re.compile(r"(?:[ \t\0]|\\\r?\n)+(?!-)|[\"'\\]*(?:,\s*|\r?\n\s*- +)(?![\"'\\]*-)")
# A variable of a container, in YAML, JSON or Go's print.
_THEN_VALUE = re.compile(r"(?i)[\"'\\]*(?:,\s*|[ \t]*\r?\n\s*)[\"'\\]*value[\"'\\]*:[ \t]*")
_VALUE_BEFORE = re.compile(r"- value:[ \t]*(\S.*)\n\s*name:[ \t\"']*\Z")
_UNTIL_COMMA = re.compile(r"[^,}\n]+")
_ELEMENT = re.compile(r">([^<]+)</")
# As in .netrc, a configuration of Redis, or a comment.
_IN_WORDS = re.compile(r"(?i)(?:password|passwd|passphrase|requirepass)[ \t]+(?:is[ \t]+)?(\S+)")
# How an error goes on after a colon: with a plain word, and mostly with more.
_PROSE = re.compile(
    r"[\"'\\]{0,2}: \[?(?:[A-Za-z][a-z]{0,15}(?:/o|'t)?|EOF|x509|[45]\d\d)"
    r"(?:(?P<more>[:,]? +(?![\w-]+=)\S)|[:,.;]?(?=\s|\\?\"|$))"
)
_FAILURE = re.compile(r"(?i)\b(?:fail|err|cannot|can't|could|unable|invalid|missing|refus|deni)")


def spans(content: str, *, in_a_file: bool = False) -> Iterator[Span]:
    end = 0
    for hint in names.HINT.finditer(content):
        if hint.start() < end:
            continue
        begins = _START_OF_NAME.search(content, max(0, hint.start() - _LONGEST_NAME), hint.start())
        start = begins.start() if begins else hint.start()
        end = (_REST_OF_NAME.match(content, hint.end()) or hint).end()
        if names.is_secret(name := content[start:end]):
            for span in _values(content, start, end):
                # No second look at a value, or one long line would take minutes.
                end = max(end, span[1])
                if not names.is_harmless(content[slice(*span)], name):
                    yield span
    if in_a_file:
        said = _IN_WORDS.finditer(content)
        yield from (found.span(1) for found in said if names.is_made_up(found[1]))


def value_at(content: str, at: int, bare: re.Pattern[str] = _BARE) -> Iterator[Span]:
    """Less its quotes. Of a list, each item."""
    if found := _QUOTED.match(content, at):
        yield found.span(found.lastindex or 0)
    elif found := _BLOCK.match(content, at):
        yield found.end(2), found.end(1)
    elif found := _LIST.match(content, at):
        items = list(_QUOTED.finditer(content, at, found.end()))
        yield from (item.span(item.lastindex or 0) for item in items)
        if not items and "{" not in found[0]:
            yield at + 1, found.end() - found[0].endswith("]")
    elif content[at : at + 1] != "{" and (found := bare.match(content, at)):
        yield found.span()


def _values(content: str, start: int, end: int) -> Iterator[Span]:
    before = content[max(0, start - 200) : start]
    line = before.rpartition("\n")[2]
    if _is_error(line, content[start:end], _PROSE.match(content, end)):
        return
    if found := _THEN_VALUE.match(content, end):
        yield from value_at(content, found.end(), _LINE if "," not in found[0] else _UNTIL_COMMA)
    if found := _VALUE_BEFORE.search(before):
        yield from value_at(content, start - len(before) + found.start(1), _LINE)
    if found := _ASSIGNS.match(content, end):
        # Environment="PASSWORD=two words"
        quoted = _IN_QUOTES.get(line[-1:]) if content[end] in "=:" else None
        if quoted and (inside := quoted.match(content, found.end())):
            yield inside.span()
            return
        scheme = _SCHEME.match(content, found.end())
        whole_line = _LINE_START.fullmatch(line)
        yield from value_at(content, (scheme or found).end(), _LINE if whole_line else _BARE)
    elif content[start] == "-" and (found := _NEXT_ARGUMENT.match(content, end)):
        yield from value_at(content, found.end(), _LINE if "- " in found[0] else _BARE)
    elif line.endswith("<") and (found := _ELEMENT.match(content, end)):
        yield found.span(1)


def _is_error(before: str, name: str, prose: re.Match[str] | None) -> bool:
    """As in "cannot get a token: timeout" and "open /etc/passwd: no such file"."""
    if not prose:
        return False
    if before.endswith("/") or (name.endswith("passwd") and prose["more"]):
        return True
    signs = _FAILURE.search(before), prose["more"]
    # A password may itself be a plain word.
    enough = all if "pass" in name.lower() else any
    return bool(re.search(r"[a-z][ (]$", before[-2:])) and enough(signs)
