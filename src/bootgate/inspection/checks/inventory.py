"""The files of an image that decide how it bootstraps, so that the gate can say what changed."""

import secrets

from bootgate.core import redact
from bootgate.inspection.evidence.node import split_files
from bootgate.inspection.evidence.scripts import SETTINGS
from bootgate.workloads.node import Node

_SCRIPT = f"""
for file in {SETTINGS} /etc/kubernetes/manifests/* /etc/cni/net.d/*; do
    if [ "$(readlink "$file")" = /dev/null ]; then printf '\\n%s %s\\nmasked' "$1" "$file"
    elif [ -f "$file" ]; then printf '\\n%s %s\\n' "$1" "$file"; head -c 65536 "$file"; fi
done
for file in /etc/systemd/system/*.wants/kubelet.* /etc/systemd/system/*.wants/containerd.*
do [ -L "$file" ] && printf '\\n%s %s\\nenabled' "$1" "$file"; done
for file in /opt/cni/bin/* $(for p in kubelet containerd runc; do command -v $p; done); do
    [ -f "$file" ] || continue
    printf '\\n%s %s\\nsha256:%s' "$1" "$file" "$(sha256sum <"$file" | cut -d ' ' -f 1)"
    [ -x "$file" ] || printf ' (not executable)'
done
"""


def read(node: Node, *, booted: bool) -> dict[str, str]:
    marker = secrets.token_hex(8)
    found = split_files(node.shell.run(_SCRIPT, marker, timeout=60, check=False).stdout, marker)
    if not booted:
        found["/etc/machine-id"] = (node.shell.read("/etc/machine-id") or b"").decode(
            errors="replace"
        )
    for content in found.values():
        redact.learn(content)
    return {path: redact.file(content) for path, content in sorted(found.items())}
