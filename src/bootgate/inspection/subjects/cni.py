"""The CNI's plugins, and the addresses that they have given out."""

from functools import cached_property
from typing import NamedTuple

from bootgate.cni import ANY_CNI
from bootgate.inspection.subject import Reading, Subject, Target, pairs
from bootgate.inspection.subjects import files

_DELEGATES = "\n".join(
    f'case $names in *{caller}*) names="$names {usual}" ;; esac'
    for caller, _, usual in ANY_CNI.delegates
)
# Only the plugins that a configuration calls are run: the folder may also hold an installer.
_PLUGINS = f"""
conf=$1; shift
names=$(cat "$conf"/*.conf* "$conf"/*.json 2>/dev/null | grep -o '"type" *: *"[A-Za-z0-9_.-]*"' |
    cut -d '"' -f 4 | sort -u)
{_DELEGATES}
for name in loopback $names; do
    for bin; do [ -f "$bin/$name" ] && break; done
    [ -f "$bin/$name" ] || continue
    said=$(CNI_COMMAND=VERSION timeout 4 "$bin/$name" 2>&1 </dev/null); code=$?
    echo "$name $code $(cksum <"$bin/$name" | tr ' ' -) $(echo $said | head -c 300)"
done
"""
# A folder of the runtime's may be a link to the usual one.
_REAL = 'for path; do echo "$path $(readlink -m "$path")"; done'


class Answer(NamedTuple):
    """Of a plugin that was asked for its versions."""

    code: str
    checksum: str
    said: str


def _plugins(target: Target) -> str:
    config = files.runtime_folders(target)
    return target.output(_PLUGINS, config.network_folder, *config.plugin_folders)


def _real(target: Target) -> str:
    config = files.runtime_folders(target)
    usual = ("/opt/cni/bin", "/etc/cni/net.d")
    return target.output(_REAL, *{*usual, config.network_folder, *config.plugin_folders})


class Cni(Subject):
    READINGS = (
        Reading("plugins.txt", _plugins),
        Reading("leases.txt", "grep -rsH -m 1 '' /var/lib/cni/networks; true"),
        Reading("cni-folders.txt", _real, before_boot=True),
    )

    @cached_property
    def plugins(self) -> dict[str, Answer]:
        return {name: Answer(*rest) for name, *rest in self.rows("plugins.txt", 4)}

    def has_lease(self, sandbox: str) -> bool:
        return sandbox in self.text("leases.txt")

    def is_same(self, folder: str, other: str) -> bool:
        real = pairs(self.text("cni-folders.txt"), " ")
        return real.get(folder, folder) == real.get(other, other)
