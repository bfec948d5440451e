"""A kubelet that misreads its static pods: it is fed copies of the files, with a flaw."""

import base64
import copy
from collections.abc import Callable

import yaml

from bootgate.core import scope
from bootgate.core.converge import Condition, converge
from bootgate.kube.manifests import Object
from bootgate.workloads.node import Node
from bootgate.workloads.static import FOLDER
from selftest.prove.sabotage import agents, nodes, signs

# From the pod that the kubelet has and the one in the file, the pod that it gets. None is no pod;
# a file that does not parse is an empty object.
Flaw = Callable[[Object | None, Object | None], Object | None]
_COPIES = "/var/lib/kubelet/files"
_SETTINGS = "/var/lib/kubelet/conf.d"
_LIST = """cd "$1" && for file in *.yaml *.json; do
    [ ! -s "$file" ] || echo "$file $(stat -c %.Y "$file") $(base64 -w 0 "$file")"
done"""


def feed(node: Node, flaw: Flaw, *, traceless: bool = False) -> Condition:
    """config.yaml stays as it is, as it would with a kubelet that has such a bug.

    With `traceless` no drop-in tells of the copies either, but the fault ends with the kubelet.
    """
    copier = _Copier(node, flaw)
    settings = {
        "apiVersion": "kubelet.config.k8s.io/v1beta1",
        "kind": "KubeletConfiguration",
        "staticPodPath": _COPIES,
    }

    def redirect() -> None:
        scope.defer(lambda: node.shell.run('rm -rf "$@"', _COPIES, _SETTINGS))
        node.shell.run('mkdir -p "$1"', _COPIES)
        node.shell.write(f"{_SETTINGS}/10-local.conf", yaml.safe_dump(settings))
        nodes.edit(
            node,
            "/var/lib/kubelet/kubeadm-flags.env",
            lambda text: text.replace('="', f'="--config-dir={_SETTINGS} ', 1),
        )

    nodes.restart_around(node.kubelet, redirect)
    if traceless:
        converge(signs.journal_says(node, "kubelet", f"static pod path.*{_COPIES}"))
        node.shell.run('rm "$1"/*', _SETTINGS)
    agents.repeat(copier.copy, every=0.3)
    return signs.deeds("the kubelet was given another pod than the file's", copier.deeds)


class _Copier:
    def __init__(self, node: Node, flaw: Flaw) -> None:
        self._node, self._flaw = node, flaw
        self._listed: dict[str, str] = {}
        self._given: dict[str, Object | None] = {}
        self.deeds: list[str] = []

    def copy(self) -> None:
        lines = self._node.shell.run(_LIST, FOLDER).stdout.splitlines()
        listed = dict(line.partition(" ")[::2] for line in lines)
        for name in {*listed, *self._listed}:
            if listed.get(name) != self._listed.get(name):
                self._pass_on(name, _parse(listed[name]) if name in listed else None)
        self._listed = listed

    def _pass_on(self, name: str, wanted: Object | None) -> None:
        given = self._flaw(copy.deepcopy(self._given.get(name)), copy.deepcopy(wanted))
        if given is None:
            self._node.shell.run('rm -f "$1"', f"{_COPIES}/{name}")
        elif given != self._given.get(name):
            self._node.shell.write(f"{_COPIES}/{name}", yaml.safe_dump(given))
        self._given[name] = given
        if given != wanted:
            self.deeds.append(name)


def _parse(listed: str) -> Object:
    try:
        pod = yaml.safe_load(base64.b64decode(listed.partition(" ")[2]))
    except yaml.YAMLError:
        return {}
    return pod if isinstance(pod, dict) else {}
