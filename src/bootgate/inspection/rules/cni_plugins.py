"""The plugins that a node's CNI configuration calls: there, working, and the ones shipped."""

from collections.abc import Iterator

from bootgate.cni import ANY_CNI
from bootgate.cni.base import PLUGIN_FOLDER
from bootgate.inspection import logs
from bootgate.inspection.diagnosis.case import Case, name_of
from bootgate.inspection.rule import Observation, cause, define, node_rule, suspect
from bootgate.inspection.rules import cni_config
from bootgate.inspection.snapshot import Snapshot
from bootgate.inspection.subjects.cni import Cni
from bootgate.inspection.subjects.files import Files
from bootgate.inspection.subjects.pods import Pods
from bootgate.inspection.subjects.processes import Processes
from bootgate.inspection.subjects.runtime import Runtime
from bootgate.kube.manifests import Object

define("""
cni-version-unsupported, cni-config 25: A plugin does not support the file's `cniVersion`.
    Fix: Lower cniVersion, or install newer plugins.
cni-plugin-missing, cni-plugins 5: A plugin that the configuration calls, or delegates to, is not
    there.
    Fix: Install the plugin in the runtime's plugin folder.
cni-plugin-broken, cni-plugins 10: A plugin does not answer the CNI's `VERSION` command.
    Fix: Install the plugin again, whole and executable.
cni-plugin-hangs, cni-plugins 15: A plugin's process has been running for many seconds.
    Fix: Find what the plugin waits for, or install it again.
cni-plugin-differs, cni-plugins 20: A plugin differs from the other nodes', or was replaced after
    its installer ran.
    Fix: Install the plugin that the CNI ships; restart the CNI's pod.
""")

_SET_UP = ("pod-network-fails", "pod-not-removed", "pod-not-started", "pod-unreachable")
_TIMED_OUT = "124"


@node_rule(lambda case, _: case.aims_at("networked"))
def plugins(case: Case, host: Snapshot) -> Iterator[Observation]:
    if not (found := cni_config.configs(host)) or found[0] not in host[Files].files:
        return
    try:
        network = cni_config.network(host, found[0])
    except ValueError:
        return
    sure = host[Files].age(found[0]) > 3
    for name in _called(host, network):
        if observation := _absent(host, name, found[0]) or _broken(host, name, found[0], network):
            observation.permanent &= sure
            yield observation
        else:
            yield from _differs(case, host, name)


@node_rule()
def hanging(case: Case, host: Snapshot) -> Iterator[Observation]:
    for process in host.later[Processes].all or host[Processes].all:
        path = next((w for w in process.words[:2] if w.startswith(f"{_folder(host)}/")), "")
        if path and process.age > 6 and "daemon" not in process.words:
            summary = f"{path} has been running for {process.age} s; a plugin takes a moment"
            yield suspect("cni-plugin-hangs", host, summary, explains=_SET_UP)


def _folder(host: Snapshot) -> str:
    return host[Runtime].config.plugin_folders[0]


def _called(host: Snapshot, network: Object) -> list[str]:
    names = ["loopback"] if host[Runtime].config.needs_loopback_plugin else []
    for plugin in network["plugins"]:
        names += [plugin["type"], (plugin.get("ipam") or {}).get("type", "")]
        for caller, key, usual in ANY_CNI.delegates:
            if plugin["type"] == caller:
                names.append((plugin.get(key) or {}).get("type", usual))
    return [str(name) for name in dict.fromkeys(names) if name]


def _absent(host: Snapshot, name: str, config: str) -> Observation | None:
    folder = _folder(host)
    if not all(host[Files].lacks(f"{one}/{name}") for one in host[Runtime].config.plugin_folders):
        return None
    if f"{PLUGIN_FOLDER}/{name}" in host[Files].listing:
        summary = f"containerd looks for CNI plugins in {folder}; they are in {PLUGIN_FOLDER}"
        place = host[Runtime].config.place("cri.cni.bin_dirs")
        return cause("cni-folder-mismatch", host, summary, place, permanent=True)
    summary = f'the CNI plugin "{name}" is missing: there is no {folder}/{name}'
    present = " ".join(path.rpartition("/")[2] for path in host[Files].folder(folder))
    evidence = f"{config} needs it", f"{folder} has: {present}"
    return cause("cni-plugin-missing", host, summary, *evidence, permanent=True)


def _broken(host: Snapshot, name: str, config: str, network: Object) -> Observation | None:
    path = f"{_folder(host)}/{name}"
    if name not in host[Cni].plugins or path not in host[Files].listing:
        return None
    code, _, said = host[Cni].plugins[name]
    entry = host[Files].listing[path]
    if code != "0" or "supportedVersions" not in said:
        how = "hangs" if code == _TIMED_OUT else f"exits {code}, saying {said or 'nothing'}"
        return (suspect if code == _TIMED_OUT else cause)(
            "cni-plugin-broken",
            host,
            f"{path} does not work as a CNI plugin: asked for its version, it {how}",
            f"it has {entry.size} bytes and the mode {entry.mode:o}",
            explains=_SET_UP,
            permanent=code != _TIMED_OUT and host[Files].age(path) > 3,
        )
    version = network.get("cniVersion")
    supported = said.partition("supportedVersions")[2]
    if version and name != "loopback" and f'"{version}"' not in supported:
        summary = f"{config} has cniVersion {version}, which {path} does not support"
        return cause("cni-version-unsupported", host, summary, said, permanent=True)
    return None


def _differs(case: Case, host: Snapshot, name: str) -> Iterator[Observation]:
    path = f"{_folder(host)}/{name}"
    if name not in host[Cni].plugins or path not in host[Files].listing:
        return
    sums = {
        other: other[Cni].plugins[name][1] for other in case.hosts if name in other[Cni].plugins
    }
    unlike = [f"on {other} it is {sums[other]}" for other in sums if sums[other] != sums[host]]
    pods = {name_of(pod) for pod in case.pods_of(case.about.agent, host)}
    ends = [
        c.status.get("finishedAt")
        for c in host[Pods].containers
        if c.pod in pods and "install" in c.name
    ]
    installed = max(map(logs.seconds, ends), default=0)
    replaced = bool(installed) and host[Files].listing[path].modified > installed + 2
    if unlike or replaced:
        how = (
            "was replaced after the CNI's installer had run"
            if replaced
            else "differs between nodes"
        )
        yield (cause if unlike and replaced else suspect)(
            "cni-plugin-differs",
            host,
            f"{path} {how}",
            f"its checksum and size are {sums[host]}",
            *unlike[:2],
            explains=_SET_UP,
            permanent=bool(unlike and replaced),
        )
