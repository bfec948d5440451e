"""The files of an image that decide how it behaves, so that the gate can say what changed."""

import hashlib
import re

from bootgate.core import redact
from bootgate.inspection.subject import (
    Reading,
    Subject,
    Target,
    as_dict,
    pairs,
)
from bootgate.inspection.subjects import files

_DIGESTS = """
programs=$(for p in kubelet containerd runc; do PATH=${IMAGE_PATH:-$PATH} command -v $p; done)
for file in /opt/cni/bin/* $programs; do
    [ -f "$file" ] || continue
    sum=$(sha256sum <"$file"); [ -x "$file" ] && mark= || mark=' (not executable)'
    echo "$file=sha256:${sum%% *}$mark"
done
for file in /etc/systemd/system/*.wants/kubelet.* /etc/systemd/system/*.wants/containerd.*; do
    [ -L "$file" ] && echo "$file=enabled"
done
find /etc/ssh/sshd_config* /etc/sudoers* /etc/cron* /etc/security/limits* /etc/tmpfiles.d \
    /etc/systemd/system /etc/systemd/*.conf.d /etc/systemd/network -type f \
    -exec sha256sum {} + 2>&- | sed -E 's/^(.{4})[^ ]*  (.*)/\\2=sha256:\\1/'
"""
# An engine or a boot writes these.
_NOT_THE_IMAGES = re.compile(r"/run/|/etc/(hosts|resolv\.conf)$")


def _entries(target: Target) -> dict[str, str]:
    entries, shown = pairs(target.output(_DIGESTS)), target.read(files.Files.files)
    for path, whole in files.whole(target).items():
        if not _NOT_THE_IMAGES.match(path):
            redact.learn(whole)
            # Enough to tell a change, and too little to confirm a guess at a secret.
            digest = f"sha256:{hashlib.sha256(whole.encode()).hexdigest()[:4]}"
            withheld = whole.strip() and not shown[path].strip()
            entries[path] = digest if withheld else redact.file(shown[path], path=path)
    return entries


class Inventory(Subject):
    # By path, as much of the text as may be published, or else a digest.
    entries = Reading("inventory.json", _entries, as_dict, before_boot=True, on_request=True)
