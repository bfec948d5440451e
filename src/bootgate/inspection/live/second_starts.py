"""Get a daemon that failed in a container, and whose reason was lost, to give it again."""

from bootgate.core import events
from bootgate.workloads.node import Node

TRIES = 3
# A daemon may log through a second process, which systemd ends along with the first. So that one is
# spared for a moment, by a drop-in that is gone again afterwards.
_AGAIN = """folder=/run/systemd/system/$1.d; mkdir -p "$folder"
printf '[Service]\\nKillMode=process\\n' >"$folder/zzz-bootgate.conf"; systemctl daemon-reload
timeout 100 systemctl start -- "$1" 2>&-; sleep 3
[ "$(systemctl show --value --property=ActiveState -- "$1")" != failed ] ||
    systemctl kill -- "$1" 2>&-
rm "$folder/zzz-bootgate.conf"; systemctl daemon-reload; journalctl --sync
systemctl is-failed --quiet -- "$1"
"""


def fails_again(node: Node, unit: str) -> bool:
    with events.span("step", f"start {unit} again, since it failed without a word", node=node.name):
        return node.shell.run(_AGAIN, unit, timeout=130, check=False).ok
