"""Take tokens, keys and passwords out of text and out of API objects.

An empty value stays empty, since an empty token is itself a cause of failure.
"""

import re
from collections.abc import Iterable
from typing import Any

# A plain word, so that YAML, TOML and JSON still parse.
MASK = "REDACTED"
_ENDINGS = (
    r"token|password|passwd|passphrase|pwd|secret|credentials?|auth|authorization|key-data"
    r"|(?:api|access|private|secret|certificate|encryption|license)[-_]?key|_key|_pass"
)
_NAME = re.compile(rf"(?:{_ENDINGS})$", re.IGNORECASE)
_HINT = re.compile(r"token|pass|pwd|secret|credential|auth|key")
_QUOTED = r'\\"(?:(?!\\").)*\\"|"(?:\\.|[^"\\\n])*"|' r"'(?:''|[^'\n])*'"
_VALUE = rf"(?P<value>{_QUOTED}|(?![{{\[])[^\s\"'](?:(?!\\?\"(?:[,\]}}\s]|$))\S)*)"
_ENV_NAME = rf"name[\"'\\]*:[ \t]*[\"'\\]*[\w.-]*(?:{_ENDINGS})[\"'\\]*"
_HARMLESS = re.compile(r"true|false|null|nil|[|>][-+]?|", re.IGNORECASE)

# Each is tried only on lines that have a hint of a secret, which few do.
_IN_A_LINE = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        # Environment="PASSWORD=two words"
        rf'"[\w.-]*(?:{_ENDINGS})=(?P<value>(?:\\.|[^"\\\n])+)"',
        # A line of YAML or of an environment file, where a bare value may have spaces.
        rf"^[ \t-]*[\w.-]*(?:{_ENDINGS})(?::[ \t]+|=)(?P<value>[^\s\"'{{\[].*)",
        r"authorization[\"'\\]*[:=][ \t\"'\\\[]*(?:basic|token)[ \t]+(?P<value>[^\s\"'\\]+)",
        rf"(?:{_ENDINGS})[\"'\\]*[ \t]*[:=][ \t]*{_VALUE}",
        rf"--[\w-]*(?:{_ENDINGS})[ \t]+(?!-){_VALUE}",
    )
]
_ENVIRONMENT = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        rf"{_ENV_NAME},\s*[\"'\\]*value[\"'\\]*:[ \t]*(?P<value>{_QUOTED}|[^,}}\n]+)",
        rf"{_ENV_NAME}[ \t]*\r?\n\s*value:[ \t]*(?P<value>\S.*)",
        rf"- value:[ \t]*(?P<value>\S.*)\n\s*{_ENV_NAME}",
    )
]
_BLOCK = re.compile(
    rf"^(?P<head>( *)(?:- )?[\w.-]*(?:{_ENDINGS}|value): *)[|>][-+]?\r?\n(?:\2 +.*\n?)+",
    re.IGNORECASE | re.MULTILINE,
)
_PRIVATE_KEY = re.compile(
    r"-----BEGIN [A-Z ]*PRIVATE KEY-----.*?(?:-----END [A-Z ]*PRIVATE KEY-----|\Z)", re.DOTALL
)
_SHAPES = [
    re.compile(pattern)
    for pattern in (
        r"(?P<value>eyJ[\w-]{8,}(?:\.[\w-]*){0,2})",
        r"[Bb]earer[ \t]+(?!token\b)(?P<value>[^\s\"'\\]+)",
        # A password may itself hold @ or /.
        r"://(?:[^\s/:@\"]*:(?!\d+(?:[/\",]|$)))(?P<value>[^\s\"]{1,500})@",
        r"://(?P<value>[^\s/:@\"]+)@",
        r"(?:proxy|PROXY)=[\"']?[^\s/:@\"]+:(?!//)(?P<value>[^\s\"]{1,500})@",
    )
]
_JOIN_TOKEN = re.compile(r"\.(?<=\b[a-z0-9]{6}\.)(?P<value>(?=[a-z]*\d)[a-z0-9]{16})\b")
_BASE64 = re.compile(r"(?<![A-Za-z0-9+/])[A-Za-z0-9+/]{60,}=*")
_SECRET_OBJECT = re.compile(r"kind\"?: *[\"']?(?:Secret|EncryptionConfiguration)\b")
_DROPPED_KEYS = ("managedFields", "kubectl.kubernetes.io/last-applied-configuration")


def text(content: str, known: Iterable[str] = ()) -> str:
    """`known` are values that must go wherever they stand, whatever they look like."""
    for value in known:
        content = content.replace(value, MASK)
    content = _PRIVATE_KEY.sub(MASK, content)
    content = _BASE64.sub(_mask_base64, content)
    for pattern in (*_SHAPES, _JOIN_TOKEN):
        content = pattern.sub(_mask_value, content)
    lowered = content.lower()
    if not _HINT.search(lowered):
        return content
    if ": |" in content or ": >" in content:
        content = _BLOCK.sub(rf"\g<head>{MASK}\n", content)
    for pattern in _ENVIRONMENT if "value" in lowered else ():
        content = pattern.sub(_mask_value, content)
    return "\n".join(map(_line, content.split("\n")))


def file(content: str, known: Iterable[str] = ()) -> str:
    if _SECRET_OBJECT.search(content):
        return f"kind: Secret\ndata: {MASK}\n"
    return text(content, known)


def data(item: Any, known: Iterable[str] = ()) -> Any:
    """A copy of decoded JSON."""
    if isinstance(item, str):
        return text(item, known) if len(item) > 7 else item
    if isinstance(item, list):
        flags = ["", *item]
        return [
            MASK if _is_secret_flag(flag) else data(each, known)
            for flag, each in zip(flags, item, strict=False)
        ]
    if not isinstance(item, dict):
        return item
    named = _NAME.search(str(item.get("name") or item.get("key") or ""))
    return {
        key: MASK
        if value and isinstance(value, str) and (_NAME.search(key) or (named and key == "value"))
        else data(value, known)
        for key, value in item.items()
        if key not in _DROPPED_KEYS
    }


def _is_secret_flag(word: object) -> bool:
    return isinstance(word, str) and bool(re.fullmatch(r"--[\w-]+", word) and _NAME.search(word))


def _line(line: str) -> str:
    if _HINT.search(line.lower()):
        for pattern in _IN_A_LINE:
            line = pattern.sub(_mask_value, line)
    return line


def _mask_value(match: re.Match[str]) -> str:
    value = match["value"]
    quote = next((q for q in ('\\"', '"', "'") if value.startswith(q) and value.endswith(q)), "")
    inner = value[len(quote) : len(value) - len(quote)]
    if _HARMLESS.fullmatch(inner.rstrip("\",'\r")) or re.fullmatch(rf"{MASK}\W*", inner):
        return match[0]
    start, end = (at - match.start() for at in match.span("value"))
    return f"{match[0][:start]}{quote}{MASK}{quote}{match[0][end:]}"


def _mask_base64(match: re.Match[str]) -> str:
    # Container ids, and the paths and long names that hold them, have few capitals.
    run = match[0]
    return MASK if sum(map(str.isupper, run)) > len(run) / 5 else run
