"""The CNI's files on each node: its configuration, its credentials and its state."""

import json
import re
from collections.abc import Iterator
from ipaddress import ip_network

from bootgate.cni import ANY_CNI
from bootgate.cni.base import CONFIG_FOLDER, PLUGIN_FOLDER
from bootgate.inspection import logs
from bootgate.inspection.diagnosis.case import Case
from bootgate.inspection.rule import Observation, cause, define, node_rule, suspect, symptom
from bootgate.inspection.snapshot import Snapshot
from bootgate.inspection.subjects.cni import Cni
from bootgate.inspection.subjects.credentials import Credentials
from bootgate.inspection.subjects.files import Files
from bootgate.inspection.subjects.pods import Pods
from bootgate.inspection.subjects.runtime import Runtime
from bootgate.kube.manifests import Object

define("""
cni-folder-mismatch, cni-config 10: containerd and the CNI's installer use different folders.
    Fix: Make containerd and the CNI's installer use the same folder.
cni-config-invalid, cni-config 15: The first CNI configuration file does not parse, or lacks a name
    or a plugin.
    Fix: Fix or remove the file; restarting the CNI's pod rewrites its own.
cni-config-foreign, cni-config 20: Another network's file sorts first, or came with the image.
    Fix: Remove the file: the runtime uses only the first, by name.
cni-credentials-rejected, cni-config 30: The plugin's kubeconfig has an empty token, or one that the
    API refuses.
    Fix: Restart the CNI's pod on the node, so that it writes a token.
cni-state-wrong, cni-config 35: flannel's `subnet.env` or Calico's `nodename` is missing, or is not
    this node's.
    Fix: Restart the CNI's pod on the node, so that it writes the file again.
cni-state-corrupt, cni-config 40: The state files of existing sandboxes are empty, as after a power
    cut.
    Fix: Remove the empty files.
cni-config-not-loaded, cni-config 45: The file is valid, and containerd has not noticed it.
    Fix: Write the file again in place, or restart containerd.
cni-config-changed, cni-config 50: Pods fail, and the node's file is not the one in flannel's
    ConfigMap.
    Fix: Restart the CNI's pod on the node, so that it writes its own.
cni-config-missing, cni-config 85: The runtime's folder has no CNI configuration.
    Fix: Restart the CNI's pod on the node, so that it writes the file.
""")

_WRITE_SECONDS = 3


def folder(host: Snapshot) -> str:
    return host[Runtime].config.network_folder


def configs(host: Snapshot, inside: str | None = None) -> list[str]:
    """In the runtime's order. It uses only the first."""
    found = host[Files].folder(inside or folder(host))
    return [path for path in found if path.endswith((".conf", ".conflist", ".json"))]


def network(host: Snapshot, path: str) -> Object:
    """Always in the form of a list of plugins. Raises ValueError."""
    loaded = json.loads(host[Files].files[path])
    if not isinstance(loaded, dict):
        raise ValueError("it is not a JSON object")
    plugins = loaded.get("plugins") if path.endswith(".conflist") else [loaded]
    if not (plugins and isinstance(plugins, list)):
        raise ValueError("it has no list of plugins")
    if not all(isinstance(each, dict) and each.get("type") for each in plugins):
        raise ValueError("a plugin has no type")
    if not loaded.get("name"):
        raise ValueError("it has no name")
    return {**loaded, "plugins": plugins}


@node_rule(check="cni_folders")
def too_early(case: Case, host: Snapshot) -> Iterator[Observation]:
    due = case.about.before_boot or (case.about.goal == "no-cni" and case.kubelet_is_due(host))
    for path in configs(host) if due else ():
        summary = f"{path} gives the node a network before any CNI is installed"
        yield cause("cni-config-foreign", host, summary, aside=not case.about.before_boot)


@node_rule(check="cni_folders")
def folders(case: Case, host: Snapshot) -> Iterator[Observation]:
    config = host[Runtime].config
    for key, used, usual in (
        ("bin_dirs", config.plugin_folders, PLUGIN_FOLDER),
        ("conf_dir", [config.network_folder], CONFIG_FOLDER),
    ):
        if case.about.before_boot:
            # A manifest of the user's own may install anywhere.
            observation = suspect if "cniManifest" in case.about.chosen else cause
        elif usual == CONFIG_FOLDER and configs(host, usual) and not configs(host):
            observation = cause
        else:
            continue
        if not any(host[Cni].is_same(each, usual) for each in used):
            summary = f"containerd's {key} is {', '.join(used)}; the CNI installs to {usual}"
            place = config.place(f"cri.cni.{key}")
            yield observation("cni-folder-mismatch", host, summary, place, permanent=True)


@node_rule(lambda case, _: case.aims_at("networked"))
def configuration(case: Case, host: Snapshot) -> Iterator[Observation]:
    found = [path for path in configs(host) if path in host[Files].files]
    if found:
        yield from _first(case, host, found)
    elif host[Files].listed and not (configs(host) or configs(host, CONFIG_FOLDER)):
        due = case.ready_for(case.about.agent, host) > 5
        others = ", ".join(host[Files].folder(folder(host)))
        yield (cause if due else symptom)(
            "cni-config-missing",
            host,
            f"{folder(host)} has no CNI configuration, so no pod can get a network",
            f"it has only {others}" if others else "",
            "the CNI's pod is ready, and writes it only when it starts" if due else "",
            permanent=due,
        )


@node_rule()
def credentials(case: Case, host: Snapshot) -> Iterator[Observation]:
    tried = {path: (code, said) for path, code, said in host[Credentials].kubeconfigs}
    for path in host[Files].folder(CONFIG_FOLDER):
        if not (path.endswith("kubeconfig") and path in host[Files].files):
            continue
        code, said = tried.get(path, ("0", ""))
        if re.search(r"""(?m)^\s*token:[ \t]*(""|'')?[ \t]*$""", host[Files].files[path]):
            why = "has an empty token"
        elif code != "0" and re.search(
            "x509|logged in|Unauthorized|Forbidden|Username|loading", said
        ):
            why = f"is refused by the API: {logs.plain(said)}"
        else:
            continue
        sure = host[Files].age(path) > _WRITE_SECONDS
        yield cause("cni-credentials-rejected", host, f"the CNI's {path} {why}", permanent=sure)


@node_rule()
def state(case: Case, host: Snapshot) -> Iterator[Observation]:
    if host[Files].files and case.agent_has_settled(host) and (why := _stale(case, host)):
        explains = ("address-out-of-range", "bridge-address-wrong")
        yield cause("cni-state-wrong", host, why, explains=explains, permanent=True)
    for place, observation in (
        *((place, cause) for place in ANY_CNI.sandbox_folders),
        ("/var/lib/cni/results", suspect),
    ):
        empty = [
            p
            for p in host[Files].folder(place)
            if not host[Files].listing[p].size and host[Files].age(p) > 1
        ]
        # One that no sandbox owns any more is never read again.
        if empty := [p for p in empty if any(box.id in p for box in host[Pods].sandboxes)]:
            yield observation(
                "cni-state-corrupt",
                host,
                f"{len(empty)} CNI state file(s) in {place} are empty, as after a power cut, "
                "so their pods cannot be torn down",
                *empty[:3],
                explains=("pod-not-removed",),
                aside=True,
                permanent=observation is cause,
            )


def _first(case: Case, host: Snapshot, found: list[str]) -> Iterator[Observation]:
    path = found[0]
    sure = host[Files].age(path) > _WRITE_SECONDS
    try:
        loaded = network(host, path)
    except ValueError as error:
        summary = f"{path}, the first CNI configuration, is not valid: {error}"
        yield cause("cni-config-invalid", host, summary, permanent=sure)
        return
    wanted, first = case.cni.plugin, loaded["plugins"][0]["type"]
    if (
        wanted
        and first != wanted
        and not any(word in path.rpartition("/")[2] for word in ANY_CNI.config_names)
    ):
        summary = f"the runtime uses {path}, of the plugin {first}, in place of {case.about.cni}'s"
        explains = (
            "cni-plugin-missing",
            "address-out-of-range",
            "bridge-address-wrong",
            "route-wrong",
        )
        yield cause(
            "cni-config-foreign",
            host,
            summary,
            *(f"ignored: {p}" for p in found[1:]),
            explains=explains,
            permanent=sure,
        )
    ready = host[Runtime].conditions.get("NetworkReady")
    status = str(host[Runtime].info.get("lastCNILoadStatus", ""))
    if ready and not ready["status"] and host[Files].age(path) > case.scaled(2 * _WRITE_SECONDS):
        summary = f"{path} is there, and containerd has not loaded it: {ready.get('message')}"
        yield cause("cni-config-not-loaded", host, summary, status, permanent=True)
    source, shipped = case.cni_setting("cni-conf.json")
    if shipped and re.sub(r"\s", "", shipped) != re.sub(r"\s", "", host[Files].files[path]):
        yield suspect(
            "cni-config-changed",
            host,
            f"{path} is not what the ConfigMap {source} holds",
            f"the node has: {host[Files].files[path]}",
            f"the ConfigMap has: {shipped}",
            explains=(
                "pod-network-fails",
                "pod-unreachable",
                "cross-node-traffic-fails",
                "service-unreachable",
                "large-packets-lost",
            ),
        )


def _stale(case: Case, host: Snapshot) -> str:
    lease, name_file = case.cni.lease_file, case.cni.node_name_file
    if lease:
        if lease not in host[Files].files:
            return f"{lease} is missing, and the CNI's pod writes it only when it starts"
        digits = r"[\da-f]*:[\da-f:]+" if case.family == "ipv6" else r"[\d.]+"
        match = re.search(rf"(?m)^\w+_SUBNET=({digits}/\d+)", host[Files].files[lease])
        cidr = case.pod_cidr(host)
        if cidr and (not match or str(ip_network(match[1], strict=False)) != cidr):
            found = match[0] if match else "no subnet"
            return f"{lease} has {found}; the node's range is {cidr}"
    elif name_file and host[Files].files.get(name_file, "").strip() != host.name:
        return (
            f"{name_file} is {host[Files].files.get(name_file, 'missing')!r}, and should be {host}"
        )
    return ""
