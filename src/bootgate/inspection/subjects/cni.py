"""The CNI's plugins, and the addresses that they have given out."""

from typing import NamedTuple

from bootgate.cni import ANY_CNI
from bootgate.inspection.subject import Reading, Subject, Target, pairs, rows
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


def _answers(text: str) -> dict[str, Answer]:
    return {name: Answer(*rest) for name, *rest in rows(text, 4)}


class Cni(Subject):
    plugins = Reading("plugins.txt", _plugins, _answers)
    # Each names the sandbox that holds it.
    leases = Reading("leases.txt", "grep -rsH -m 1 '' /var/lib/cni/networks; true", str)
    _paths = Reading("cni-folders.txt", _real, lambda text: pairs(text, " "), before_boot=True)

    def is_same(self, folder: str, other: str) -> bool:
        return self._paths.get(folder, folder) == self._paths.get(other, other)
