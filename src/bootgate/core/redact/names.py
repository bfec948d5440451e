"""Which names and values stand for a secret."""

import functools
import re

# A plain word, so that YAML, TOML and JSON still parse.
MASK = "REDACTED"
Span = tuple[int, int]
# In every secret's name, and in few lines.
HINT = re.compile(r"(?ai)token|pass|pw|secret|cred|auth|key|cookie|sig|psk|pat\b|pin\b")
_ENDING = re.compile(
    r"(token|password|passwd|passphrase|passcode|pwd|secret|credentials?|authorization|cookie"
    r"|(api|access|private|secret|license|auth|activation) ?key|key data|(store|key)pass"
    r"|(^| )(auth|pass|pw|psk|creds|pat|pin|sig)"
    r"|(amz|goog) signature|(certificate|encryption|account|master|shared) key)( \d+)?$"
)
_WITHIN = re.compile(r"(^| )(password|passwd|passphrase|secret|token|api ?key) ")
# Of a name such as token-file, which says where or how a secret is kept.
_ABOUT = re.compile(
    r" (file|path|dir|name|names|ref|ttl|type|id|url|mode|timeout|seconds|expiration|issuer"
    r"|audiences?|controller|cleaner|webhook|strategy|go|volume|config|policy"
    r"|service|timer|socket|mount|target|conf|ya?ml|toml|json|sh|pem|crt)$"
)
_KEY = re.compile(r"[_-]key$|(^|_)KEY(_\d+)?$", re.ASCII)
_HARMLESS = re.compile(rf"(?i:true|false|yes|no|null|nil|none|<nil>)|[|>][-+]?|{MASK}\W*|")
_PATH = re.compile(r"(/[a-z0-9_.-]+){2,}")
# As /etc/nsswitch.conf has them after "passwd:".
_USER_DATABASES = re.compile(r"(files|compat|sss|systemd)(\s.*)?")
_WORDS = re.compile(
    r"(?:(?:[A-Z]?[a-z]{2,15}(?![a-z])|[A-Z]{2,15}(?![A-Za-z]))[-_.:,/]*)+|[\d.:/]+"
)


@functools.lru_cache(maxsize=4096)
def is_secret(name: str) -> bool:
    words = " ".join(re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+", name)).lower()
    if _ENDING.search(words) or _KEY.search(name):
        return True
    return bool(_WITHIN.search(words)) and not _ABOUT.search(words)


def is_harmless(value: str, name: str = "") -> bool:
    """An empty value stays empty, since an empty token is itself a cause of failure."""
    value = value.strip(" \t\r\n\"',")
    usual = _USER_DATABASES if "pass" in name.lower() else _PATH
    return bool(_HARMLESS.fullmatch(value) or usual.fullmatch(value))


def is_made_up(word: str) -> bool:
    """Whether it is so unlike a word, a number or a path that it means nothing but the secret."""
    return 6 <= len(word) <= 1000 and word[0] not in "$/-[=:" and not _WORDS.fullmatch(word)
