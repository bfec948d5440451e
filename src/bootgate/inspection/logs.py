"""Read journals and container logs, and find a component's own last word."""

import json
import re
from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

# Errors that only say that something else is away, or that a normal start has too.
DEPENDENT = re.compile(
    r"connection refused|connection reset|(?<![\w-])time(d )?out|deadline exceeded|no route to host"
    r"|network is unreachable|leader ?election|\bEOF\b|context cancel|is forbidden"
    r"|is reserved for|not initialized|address already in use|peerURLs|member count"
    r"|unknown service runtime|containerd\.sock|unable to handle the request|text file busy"
    r"|PostStartHook|temporarily unavailable|pods \S+ not found|the server \S+ was refused",
    re.IGNORECASE,
)
REJECTED = re.compile(r"x509|tls: |Unauthorized|must be logged in|no such host", re.IGNORECASE)
_FATAL = re.compile(
    r"^(F\d{4} |panic: |Error: |fatal|flag provided but|unknown (shorthand )?flag|exec \S+: )"
    r'|level"?[=:]"?(fatal|panic)|\[(FATAL|PANIC)\]|"command failed"|^containerd: ',
    re.IGNORECASE,
)
_ERROR = re.compile(r'^E\d{4} |level"?[=:]"?error|\[ERROR\]|^(?![IW]\d{4} )[^{]*\b([Ee]rror|ailed)')
_WARNING = re.compile(r'^W\d{4} |level"?[=:]"?warn|\[WARNING\]')
_NOISE = re.compile(
    r"oom.score|has been deprecated|is deprecated|checkpoint is not found|no imagefs label"
    r"|TLS handshake error|inotify_add_watch \S+ no such|bootgate-[0-9a-f]{6}\b|/bootgate-"
    r"|configuration may be incomplete|Failed to trigger a manual run"
    r"|Housekeeping took longer|RemoveStaleState|after shim disconnected|when try to find \w+"
    r"|^\s|^goroutine |^[\w./-]+\.[\w.*()]+\(.*\)$|ContainerStatus from runtime|DeleteContainer"
)
_HEADER = re.compile(r'^[IWEF]\d{4} [\d:.]+ +\d+ \S+\] |^time="[^"]*" ')
_JOURNAL_LINE = re.compile(r"(\d+\.\d+) ([^\s\[:]+)(?:\[(\d+)\])?: (.*)")
_CONTAINER_LINE = re.compile(r"(\S+) std(?:out|err) [FP] (.*)")


class Line(NamedTuple):
    time: float
    text: str
    program: str = ""
    pid: str = ""


def journal(content: str) -> list[Line]:
    found = (_JOURNAL_LINE.match(line) for line in content.splitlines())
    return [Line(float(m[1]), m[4], m[2], m[3] or "") for m in found if m]


def container(content: str) -> list[Line]:
    found = (_CONTAINER_LINE.match(line) for line in content.splitlines())
    return [Line(seconds(m[1]), m[2]) for m in found if m]


def seconds(stamp: str | None) -> float:
    """Of an RFC 3339 time; 0 if there is none."""
    match = re.fullmatch(r"(\d{4}-[\d-]+T[\d:]+)(\.\d+)?(Z|[+-]\d\d:\d\d)", stamp or "")
    if not match or match[1] < "1971":
        return 0
    whole = datetime.fromisoformat(match[1] + match[3].replace("Z", "+00:00"))
    return whole.timestamp() + float(match[2] or 0)


def last_words(lines: Sequence[Line]) -> str:
    """Why a program that has ended did so, as far as its output tells."""
    telling = [line.text for line in lines if line.text.strip() and not _NOISE.search(line.text)]
    for kind, stretch in ((_FATAL, telling), (_ERROR, telling[-4:])):
        if found := [text for text in stretch if kind.search(text)]:
            return plain(found[-1])
    return plain(telling[-1]) if telling else ""


def complaints(lines: Sequence[Line], since: float = 0) -> list[str]:
    """The last errors, or else warnings, of a program that still runs. The newest is first."""
    recent = [x.text for x in reversed(lines) if x.time >= since and not _NOISE.search(x.text)]
    for kind in (_ERROR, _WARNING):
        alike: dict[str, str] = {}
        for text in map(plain, filter(kind.search, recent)):
            alike.setdefault(re.sub(r"\d+", "", text)[:60], text)
        if alike:
            return list(alike.values())[:2]
    return []


def plain(text: str) -> str:
    """Without the log's header, and without the quoting that each layer has added."""
    if text.startswith("{"):
        try:
            fields = json.loads(text)
            text = ": ".join(str(fields[k]) for k in ("msg", "error", "err") if k in fields) or text
        except ValueError:
            pass
    text = re.sub(r'\\+"', '"', _HEADER.sub("", text))
    text = re.sub(r"rpc error: code = \w+ desc = |\\+n", " ", text)
    return " ".join(re.sub(r"\b([0-9a-f]{12})[0-9a-f]{52}\b", r"\1", text).split())
