"""Files as the probe finds them, whatever programs the image has. None of this is published."""

import hashlib
import json
import re
from collections.abc import Iterable
from typing import Any, TypedDict

from bootgate.core.converge import scaled
from bootgate.core.errors import ClusterError
from bootgate.inspection.subject import Target
from bootgate.machines.base import PROBE_PATH

BELOW = "/..."
_OWNERS = r"""
if command -v dpkg-query >/dev/null; then
    owned=$(dpkg-query --search -- "$@" 2>/dev/null | grep -v '^diversion\|, ')
    dpkg-query --show --showformat='${Package} ${Version}\n' \
        $(echo "$owned" | cut -d : -f 1 | sort -u) dpkg
    echo "$owned" | sed 's/:[^ ]* / /'
elif command -v rpm >/dev/null; then
    for path; do
        owner=$(rpm -qf --qf '%{NAME} %{VERSION}-%{RELEASE}\n' "$path") || continue
        echo "$owner"; echo "${owner%% *} $path"
    done
fi; true
"""
_LISTED = """[ -s /var/lib/dpkg/status ] || exit
grep -ohsF -f - /var/lib/dpkg/status /var/lib/dpkg/info/*.md5sums; true"""


class File(TypedDict):
    mode: int
    # "user:group"
    owner: str
    modified: int
    capabilities: int
    public: bool
    text: str


def ask(target: Target, op: str, **fields: object) -> Any:
    request = json.dumps({"op": op, "timeout": scaled(25), **fields}).encode()
    # On a canary node the probe is in its pod's image, and says where.
    script = 'exec "${BOOTGATE_PROBE:-$1}" once'
    answer = json.loads(target.run(script, PROBE_PATH, stdin=request).stdout)
    if "error" in answer:
        raise ClusterError(f"on {target.name}: {answer['error']}")
    return answer["result"]


def texts(target: Target, patterns: Iterable[str]) -> dict[str, File]:
    """The files that shell patterns match. With BELOW after one, those in such folders too."""
    return dict(sorted(ask(target, "survey", name="text", args=list(patterns)).items()))


def owners(target: Target, paths: list[str]) -> dict[str, tuple[str, str]]:
    """The package that each file belongs to, and its version."""
    rows = [
        line.split(" ", 1) for line in target.output(_OWNERS, *paths).splitlines() if " " in line
    ]
    versions = {name: rest for name, rest in rows if not rest.startswith("/")}
    return {rest: (name, versions.get(name, "")) for name, rest in rows if rest.startswith("/")}


def shipped(target: Target, files: dict[str, File]) -> set[str]:
    """Those that are as a package brought them. Without dpkg, an edit to one does not show."""
    sums = {
        path: hashlib.md5(file["text"].encode(), usedforsecurity=False).hexdigest()
        for path, file in files.items()
    }
    listed = target.run(_LISTED, stdin="\n".join({*sums.values()}).encode(), check=False)
    if not listed.ok:
        return {*owners(target, list(files))}
    return {path for path, each in sums.items() if each in listed.stdout}


def lines(text: str) -> list[str]:
    """Those that do something: no comments, no blank ones, and each joined to its continuation."""
    kept = (each for each in text.splitlines() if not re.match(r"\s*(;(?!;)|#(?!!|include))", each))
    joined = "\n".join(kept).replace("\\\n", " ").splitlines()
    # A "#" within quotes starts no comment.
    bare = (re.sub(r"""\s+#\s[^"']*$""", "", line) for line in joined)
    return [" ".join(line.split()) for line in bare if line.strip()]
