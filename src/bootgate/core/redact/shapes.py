"""Secrets that have no name, and are known by their form or by the command that takes them."""

import base64
import binascii
import re
from collections.abc import Iterator

from bootgate.core.redact import assigned, names
from bootgate.core.redact.names import Span

# A variable's value that is taken for a secret whatever its name: one word, a capital and a digit.
RANDOM = r"(?=\S*[A-Z])(?=\S*\d)[\w+=!@#%^&*-]{8,}"
_SHAPES = [
    re.compile(pattern)
    for pattern in (
        r"(?s)(-----BEGIN [A-Z0-9 ]{0,30}PRIVATE KEY[A-Z ]{0,30}-----"
        r".*?(?:-----END [A-Z0-9 ]*-----|\Z))",
        r"(eyJ[\w-]{8,}(?:\.[\w-]*){0,2})",
        r"[Bb]earer[ \t]+(?![a-z]{2,14}(?:[\s,.:=\"]|$))([^\s\"'\\]+)",
        # A user's name may hold @, and a password @ or /.
        r"://[^\s/:\"]{0,200}:(?!\d+(?:[/\",]|$))([^\s\"]{1,500})@",
        r"://[^\s/:\"]{1,200}:(\d+/[^\s\"/?]{0,100})@",
        r"://([^\s/:@\"]{1,500})@(?!sha256:|[^\s/:\"]{0,200}:[^\s\"]{0,500}@)",
        r"(?:proxy|PROXY)[ \t]*[=:][ \t]*[\"']?[^\s/:\"]{1,200}:(?!//)([^\s\"]{1,500})@",
        r":(?<=\w:)([^\s:@/]{1,200})@(?:tcp|unix)\(",
        # kubeadm's join token.
        r"\.(?<=\b[a-z0-9]{6}\.)((?=[a-z]*\d)[a-z0-9]{16})\b",
        # Issuers that mark their tokens, and a password's hash.
        r"\b((?:gh[pousr]_|github_pat_|glpat-|dckr_pat_|xox[abprs]-|hv[sb]\.|npm_|[sr]k_live_"
        r"|sk-|tskey-|ya29\.|AIza|AGE-SECRET-KEY-)[\w.-]{16,}|A[KS]IA[A-Z0-9]{16})",
        r"(\$(?:[156y]|2[aby]|apr1)\$[\w./$]{8,})",
        r"grub\.pbkdf2\.([\w.]+)",
        r"hooks\.slack\.com/services/([\w/]+)",
        r"SetCredential\w{0,9}=[^:\n]{0,255}:(.+)",
        rf"(?m)^[ \t]*(?:export +)?[A-Z][A-Z0-9_]*=[\"']?({RANDOM})[\"']?\r?$",
    )
]
_GAP = r"(?:=|(?:[ \t\0]|\\\r?\n)+|[\"'\\]*(?:,\s*|\r?\n\s*- +))"
# Each ends where the secret begins.
_ARGUMENTS = [
    re.compile(pattern)
    for pattern in (
        r"(?:\b(?:login|sshpass|skopeo|ipmitool)\b[^\n|;&]{0,200}? -[pP]) ?",
        r"\b(?:mysql\w*|mariadb)\b[^\n|;&]{0,200}? -p(?=\S)",
        r"\br[ow]community6? +",
        r"\bredis-cli\b[^\n|;&]{0,200}? -a ",
        r"\bhtpasswd +-\w*b\w* +\S+ +\S+ +",
        r"\b(?:echo|printf) +(?:-n +|['\"]?%s['\"]? +)?"
        r"(?=[^\n|]{1,500}\|[^\n|]{0,200}(?:passw|login))",
        r"(?:--password-stdin|\bchpasswd\b)[^\n<]{0,200}<<< *",
        r"\b(?:(?:pro|ua) attach|configure set \S{0,99}(?:_key|_token)) +(?!-)",
    )
]
_USER_AND_PASSWORD = re.compile(
    rf"-(?:(?<![\w-]-)(?:[a-zA-Z]{{0,5}}[uU]{_GAP}?)|-[\w-]{{0,20}}(?:user|login){_GAP})"
    r"(?:\\?\"[^\s\":]{1,99}:([^\"\n]+?)\\?\"|'[^\s':]{1,99}:([^'\n]+)'"
    r"|[^\s:\"'=/]{1,99}:(?!//)([^\s\0\"]+))"
)
_BASE64 = re.compile(r"(?<![A-Za-z0-9+/])[A-Za-z0-9+/]{60,}=*")
_BASIC = re.compile(r"[Bb]asic[ \t]+([A-Za-z0-9+/]{4,}=*)")


def spans(content: str) -> Iterator[Span]:
    for pattern in _SHAPES:
        yield from (found.span(1) for found in pattern.finditer(content))
    for pattern in _ARGUMENTS:
        end = 0
        while found := pattern.search(content, end):
            values = list(assigned.value_at(content, found.end()))
            end = max([found.end(), *(span[1] for span in values)])
            yield from values
    for found in _USER_AND_PASSWORD.finditer(content):
        password = found[found.lastindex or 0]
        # --user=1000:1000 names a user and a group.
        if not (
            re.fullmatch(r"\d{1,5}|root|nobody|nogroup", password) or names.is_harmless(password)
        ):
            yield found.span(found.lastindex or 0)
    for found in _BASE64.finditer(content):
        # Container ids, and the paths and long names that hold them, have few capitals.
        if sum(map(str.isupper, found[0])) > len(found[0]) / 5:
            yield found.span()
    yield from (found.span(1) for found in _BASIC.finditer(content) if password_in(found[1]))


def password_in(encoded: str) -> str:
    """Of base64 that holds USER:PASSWORD; empty for anything else."""
    try:
        return base64.b64decode(encoded, validate=True).decode().partition(":")[2]
    except (binascii.Error, ValueError):
        return ""
