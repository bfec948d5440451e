"""Sandboxes and containers as the runtime has them, and the logs of the cluster's own."""

import json
import re
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from bootgate.inspection import logs
from bootgate.inspection.subject import (
    Folder,
    Reading,
    Subject,
    Target,
    as_dict,
    rows,
)
from bootgate.inspection.subjects.runtime import CRICTL
from bootgate.kube.manifests import Object
from bootgate.node import runtime

_POD, _NAMESPACE, _UID = (f"io.kubernetes.pod.{key}" for key in ("name", "namespace", "uid"))
_SOURCE = "kubernetes.io/config.source"
_INSPECTED = 12
_STATUS = ("state", "exitCode", "reason", "startedAt", "finishedAt")
_LOGS = r"""
cd /var/log/pods
for pod; do for folder in "$pod"/*/; do
    for file in $(ls -t "$folder"*.log 2>/dev/null | head -n 2); do
        heading "$file"
        awk 'NR <= 8 { print substr($0, 1, 1500); next } { kept[NR % 100] = substr($0, 1, 1500) }
            END { for (n = NR > 108 ? NR - 99 : 9; n <= NR; n++) print kept[n % 100] }' "$file"
    done
done; done; true
"""


@dataclass(frozen=True)
class Sandbox(runtime.Sandbox):
    static: bool


@dataclass(frozen=True)
class Container:
    id: str
    name: str
    pod: str
    namespace: str
    uid: str
    running: bool
    attempt: int
    created: float
    # How it ended; empty if that is not known.
    status: Object

    @property
    def title(self) -> str:
        return f"{self.name} (pod {self.namespace}/{self.pod})"


def _listed(target: Target, command: str, key: str) -> list[Object]:
    """Labels and annotations may be users', so only the kubelet's own are kept."""
    items = json.loads(target.output(f"{CRICTL} {command} --output=json", kilobytes=2048))[key]
    return [
        _only(item, "id", "metadata", "state", "createdAt")
        | {"labels": _only(item.get("labels"), _POD, _NAMESPACE, _UID)}
        | {"annotations": _only(item.get("annotations"), _SOURCE)}
        for item in items or []
    ]


def _only(item: Object | None, *keys: str) -> Object:
    return {key: value for key, value in (item or {}).items() if key in keys}


def _containers(target: Target) -> Object:
    """The listing does not say how a container ended, so the last ones are inspected."""
    containers, own = _listed(target, "ps --all", "containers"), target.own_pods
    newest = sorted(containers, key=lambda each: -int(each["createdAt"]))
    ended = {each["id"]: each for each in newest if each["state"] == "CONTAINER_EXITED"}
    script, ids = f'timeout 3 {CRICTL} inspect "$@"', list(ended)[:_INSPECTED]
    output = target.run(script, *ids, check=False).stdout if ids else ""
    # crictl prints a list from 1.31, and one object after another before that.
    for document in re.split(r"(?m)^(?=[{\[])", output):
        found: Any = []
        with suppress(ValueError):
            found = json.loads(document)
        for each in found if isinstance(found, list) else [found]:
            container = ended[each["status"]["id"]]
            pod = "/".join(container["labels"].get(key, "") for key in (_NAMESPACE, _POD))
            told = ["message"] if own.fullmatch(pod) else []
            container["status"] = _only(each["status"], *_STATUS, *told)
    return {"containers": containers}


def _logs(target: Target) -> dict[str, str]:
    own, every = target.own_pods, target.output("ls /var/log/pods 2>&-; true").split()
    folders = [each for each in every if own.fullmatch("/".join(each.split("_")[:2]))]
    return target.files(_LOGS, *folders, kilobytes=3072) if folders else {}


def _sandboxes(target: Target) -> Object:
    return {"items": _listed(target, "pods", "items")}


def _parse_sandboxes(text: str) -> list[Sandbox]:
    return [
        Sandbox(
            id=item["id"],
            pod=item["metadata"]["name"],
            namespace=item["metadata"]["namespace"],
            uid=item["metadata"]["uid"],
            live=item["state"] == "SANDBOX_READY",
            created=int(item["createdAt"]) / 1e9,
            static=(item.get("annotations") or {}).get(_SOURCE) == "file",
        )
        for item in as_dict(text).get("items") or []
    ]


def _parse_containers(text: str) -> list[Container]:
    """The oldest first."""
    found = [
        Container(
            id=item["id"],
            name=item["metadata"]["name"],
            pod=item["labels"].get(_POD, ""),
            namespace=item["labels"].get(_NAMESPACE, ""),
            uid=item["labels"].get(_UID, ""),
            running=item["state"] == "CONTAINER_RUNNING",
            attempt=item["metadata"].get("attempt", 0),
            created=int(item["createdAt"]) / 1e9,
            status=item.get("status") or {},
        )
        for item in as_dict(text).get("containers") or []
    ]
    return sorted(found, key=lambda each: each.created)


class Pods(Subject):
    containers = Reading("cri/containers.json", _containers, _parse_containers)
    sandboxes = Reading("cri/sandboxes.json", _sandboxes, _parse_sandboxes)
    _tasks = Reading("cri/tasks.txt", f"timeout 4 {runtime.CTR} tasks list", str, costly=True)
    _kept = Folder("logs", _logs)

    @property
    def listed(self) -> bool:
        return self.has("cri/sandboxes.json") and self.has("cri/containers.json")

    @property
    def silent(self) -> bool:
        return not (self.has("cri/sandboxes.json") or self.has("cri/containers.json"))

    @property
    def paused(self) -> list[Container]:
        ids = {id_ for id_, _, state in rows(self._tasks, 3) if state.strip() == "PAUSED"}
        return [each for each in self.containers if each.id in ids]

    def running(self, name: str) -> Container | None:
        return next((c for c in self.containers if c.running and c.name == name), None)

    def log(self, container: Container) -> list[logs.Line]:
        pod = f"{container.namespace}_{container.pod}_{container.uid}"
        return logs.container(
            self._kept.get(f"/{pod}/{container.name}/{container.attempt}.log", "")
        )

    def last_words(self, ended: Container) -> str:
        return logs.plain(ended.status.get("message") or "") or logs.last_words(self.log(ended))

    def complaints(self, name: str) -> list[str]:
        """Of the running container of that name."""
        return self.complaints_of(self.running(name))

    def complaints_of(self, container: Container | None) -> list[str]:
        found = logs.complaints(self.log(container), self.node.now - 60) if container else []
        return [f"{container and container.name}: {line}" for line in found]
