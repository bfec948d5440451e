"""kind gives the API server a name, which a site's own resolver and NO_PROXY know nothing of.

Only such images get an address in its place, since the name outlasts a restart of the engine. A
node that keeps the engine's resolver and cannot use it is broken, which then still shows.
"""

import re
from collections.abc import Sequence

from bootgate.core import scope
from bootgate.node import scripts
from bootgate.workloads.node import Node

_OWN_WAY = r"--resolv-conf|resolv-?conf\W*:|https?_proxy=[\"']?\w"
# kubeadm hands the kubelet systemd-resolved's file. kind's entrypoint leads to the engine's.
_GOES_ITS_OWN_WAY = f"""
told=$(set -- kubelet; {scripts.ENVIRONMENT}; systemctl cat kubelet; systemctl show-environment)
files=$(echo "$told" | grep -oE -e "--config-dir[= ]/[^ \\"']+" | sed 's|^[^/]*||')
{{ echo "$told"; [ -z "$files" ] || grep -Rhs . $files; }} | grep -v '^\\s*#' |
    grep -qiE -e "$1" && exit
grep -qsF 127.0.0.11 /usr/local/bin/entrypoint && exit 1
grep -hs ^nameserver /etc/resolv.conf /run/systemd/resolve/resolv.conf |
    grep -qvFf /run/bootgate/nameservers
"""


def needs_an_address(nodes: Sequence[Node], kinds_config: str) -> bool:
    def asks(node: Node) -> bool:
        return node.shell.run(_GOES_ITS_OWN_WAY, _OWN_WAY, check=False).ok

    return bool(re.search(f"(?i){_OWN_WAY}", kinds_config)) or any(scope.each(asks, nodes))
