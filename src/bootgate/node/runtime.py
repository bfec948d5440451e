"""Containers, sandboxes and images, as the node's runtime tells them through the CRI."""

import json
import math
import re
import secrets
import threading
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from bootgate.core.converge import Condition, Seen, scaled
from bootgate.core.errors import ClusterError
from bootgate.core.failure import Failure, Wanted
from bootgate.kube.well_known import CONTAINERD_SOCKET
from bootgate.node import runtime_config
from bootgate.node.agent import Agent
from bootgate.node.runtime_config import RuntimeConfig
from bootgate.node.shell import Shell

# Below the shell's limit, so that a runtime that hangs is an observation.
_ANSWER_SECONDS = 15
CTR = "ctr --namespace=k8s.io"
_PAUSE = re.compile(r"/pause[:@]")
_PULL = re.compile(r'msg="PullImage \\"(.+?)\\"')
# Not `ctr images mount`, which fails in containerd 2.2.0 and 2.2.1.
_CHECKSUM = f"""root=$(mktemp -d) snapshots="{CTR} snapshots --snapshotter=$1"
mounting=$($snapshots view --target "$root" "$root" "$2") && sh -ec "$mounting" &&
    sha256sum <"$root$3"; code=$?
umount "$root"; $snapshots remove "$root"; rmdir "$root"; exit $code
"""
PINNED = "io.cri-containerd.pinned=pinned"
_LABEL = f'kind=$1 label=$2; shift 2; for each; do {CTR} "$kind" label "$each" "$label"; done'


def crictl_command() -> str:
    limit = math.ceil(scaled(_ANSWER_SECONDS))
    return f"crictl --runtime-endpoint unix://{CONTAINERD_SOCKET} --timeout {limit}s"


@dataclass(frozen=True)
class Image:
    name: str
    media_type: str
    digest: str
    pinned: bool


def images_in(listing: str) -> list[Image]:
    rows = (line.split() for line in listing.splitlines()[1:])
    return [Image(row[0], row[1], row[2], PINNED in row[-1]) for row in rows]


@dataclass(frozen=True)
class Sandbox:
    id: str
    pod: str
    namespace: str
    uid: str
    live: bool
    created: float


@dataclass(frozen=True)
class Container:
    id: str
    name: str
    pod: str
    namespace: str
    uid: str
    sandbox: str
    # "created", "running", "exited" or "unknown"
    state: str
    attempt: int
    created: float
    image: str

    def __str__(self) -> str:
        return f"{self.name} {self.id[:12]} {self.state}"


class Runtime:
    def __init__(self, node_name: str, shell: Shell, agent: Agent) -> None:
        self.node_name, self._shell, self._agent = node_name, shell, agent
        self._containers = _SharedListing(lambda: self._list("containers"))
        self._sandboxes = _SharedListing(lambda: self._list("sandboxes"))

    def crictl(self, *args: str) -> str:
        return self._shell.run(f'{crictl_command()} "$@"', *args).stdout

    def query(self, command: str, *args: str) -> Any:
        if self._shell.canary_namespace:
            # Such a node need not have crictl.
            return self._ask("status", name=command, text="".join(args))
        output = self.crictl(command, "--output=json", *args)
        try:
            return json.loads(output)
        except ValueError:
            raise ClusterError(f"crictl {command} on {self.node_name}: {output[:200]!r}") from None

    def containers(self) -> list[Container]:
        """Newest first."""
        return [Container(**item) for item in self._containers.get()]

    def sandboxes(self) -> list[Sandbox]:
        """Newest first."""
        return [Sandbox(**item) for item in self._sandboxes.get()]

    def kill(self, inspect: Literal["inspect", "inspectp"], id_: str) -> None:
        """SIGKILL the first process of a container or a sandbox."""
        self._shell.require_disposable("kill a container")
        pid = int(self.query(inspect, id_)["info"].get("pid") or 0)
        if pid <= 1:
            raise ClusterError(f"{id_[:12]} on {self.node_name} has no process to kill")
        self._shell.run('kill -9 "$1"', str(pid))

    def config(self) -> RuntimeConfig:
        """What containerd would run with if it started now."""
        return RuntimeConfig(self._shell.run(runtime_config.DUMP, check=False).stdout, {})

    def load_image(self, archive: Path) -> None:
        config = self.config()
        options = [*_without_transfer_service(config), f"--snapshotter={config.snapshotter}"]
        self._shell.stream(archive, *CTR.split(), "images", "import", *options, "-")

    def tag_image(self, image: str, name: str) -> None:
        self._shell.run(f'{CTR} images tag --force "$@"', image, name)

    def image_names(self) -> list[str]:
        return self._shell.run(f"{CTR} images list --quiet").stdout.split()

    def images(self) -> list[Image] | None:
        """None if containerd does not answer."""
        done = self._shell.run(f"{CTR} images list 2>/dev/null", check=False)
        return images_in(done.stdout) if done.ok else None

    def label(self, kind: Literal["images", "content"], label: str, names: Iterable[str]) -> None:
        self._shell.run(_LABEL, kind, label, *names, timeout=120, check=False)

    def pin_images(self) -> None:
        """The kubelet's garbage collection then spares them. The pause image is left as it is."""
        held, pause = self.images() or [], self.config().sandbox_image
        left = {x.digest for x in held if x.pinned or x.name == pause or _PAUSE.search(x.name)}
        # A pin on one of an image's names is enough.
        self.label(
            "images", PINNED, {x.digest: x.name for x in held if x.digest not in left}.values()
        )

    def pulled_images(self) -> list[str]:
        """Those that a registry was asked for."""
        script = "journalctl --unit=containerd --output=cat | grep -F 'msg=\"PullImage '"
        logged = self._shell.run(script, check=False, timeout=10).stdout
        return list(dict.fromkeys(_PULL.findall(logged)))

    def export_image(self, ref: str, archive: Path) -> bool:
        """False if the runtime has kept only its unpacked layers."""
        # Not in /tmp, which may be memory.
        there = f"/var/tmp/bootgate-{secrets.token_hex(8)}.tar"
        words = [*_without_transfer_service(self.config()), there, ref]
        try:
            done = self._shell.run(f'{CTR} images export "$@"', *words, timeout=300, check=False)
            if done.ok:
                self._shell.download(there, archive)
            return done.ok
        finally:
            self._shell.run('rm -f "$1"', there)

    def checksum_in_image(self, image: str, path: str) -> str:
        """The SHA-256 of one of its files. The image needs no shell for this."""
        layers = self.query("inspecti", image)["info"]["chainID"]
        return self._shell.run(_CHECKSUM, self.config().snapshotter, layers, path).stdout.split()[0]

    def answers(self) -> Condition:
        wants = f"the runtime on {self.node_name} answers"
        return Condition(wants, lambda: Seen(True, self.crictl("version")))

    def _list(self, what: str) -> list[Any]:
        return sorted(self._ask(what), key=lambda item: -item["created"])

    def _ask(self, what: str, **fields: str) -> Any:
        answer = self._agent.call(what, scaled(_ANSWER_SECONDS), path=CONTAINERD_SOCKET, **fields)
        if "error" in answer:
            raise ClusterError(
                f"the runtime on {self.node_name} lists no {what}: {answer['error']}"
            )
        return answer["result"]


class RuntimePod:
    """Any pod on a node, judged through the runtime alone."""

    def __init__(self, runtime: Runtime, name: str, namespace: str) -> None:
        self.runtime, self.name, self.namespace = runtime, name, namespace

    def __str__(self) -> str:
        return self.name

    def about(self, wanted: Wanted | None = None) -> Failure:
        return Failure(wanted, (self.runtime.node_name,), (self.name,))

    def containers(self) -> list[Container]:
        own = (self.name, self.namespace)
        return [c for c in self.runtime.containers() if (c.pod, c.namespace) == own]

    def running(self, container: str | None = None) -> list[Container]:
        return [
            c for c in self.containers() if c.state == "running" and container in (None, c.name)
        ]

    def live_sandboxes(self) -> list[Sandbox]:
        own = (self.name, self.namespace)
        return [s for s in self.runtime.sandboxes() if s.live and (s.pod, s.namespace) == own]

    def sandbox(self) -> Sandbox:
        live = self.live_sandboxes()
        if len(live) != 1:
            raise ClusterError(f"{self} has {len(live)} live sandboxes")
        return live[0]

    def is_running(self, container: str | None = None, *, other_than: str = "") -> Condition:
        def look() -> Seen:
            running = [c for c in self.running(container) if c.id != other_than]
            return Seen(bool(running), _listed(running or self.containers()))

        which = "a new" if other_than else "its"
        return Condition(f"{self} runs {which} container", look, self.about("pod-starts"))

    def has_one_live_sandbox(self, *, uid_other_than: str = "") -> Condition:
        def look() -> Seen:
            uid = self.sandbox().uid
            return Seen(uid != uid_other_than, f"one, of UID {uid}")

        new = ", with a new UID" if uid_other_than else ""
        return Condition(f"{self} has exactly one live sandbox{new}", look, self.about())

    def is_not_running(self) -> Condition:
        def look() -> Seen:
            running = self.running()
            return Seen(not running, _listed(running))

        return Condition(f"no container of {self} runs", look, self.about("pod-goes"))

    def is_gone(self) -> Condition:
        def look() -> Seen:
            if running := self.running():
                return Seen(False, _listed(running))
            live = self.live_sandboxes()
            return Seen(not live, f"{len(live)} live sandboxes")

        return Condition(
            f"{self} has no running container and no live sandbox", look, self.about("pod-goes")
        )

    def keeps_its_containers(self) -> Condition:
        """True for as long as exactly the containers that run now keep running."""
        before = {container.id for container in self.running()}
        if not before:
            raise ClusterError(f"{self} has no running container to keep")

        def look() -> Seen:
            now = self.containers()
            return Seen({c.id for c in now if c.state == "running"} == before, _listed(now))

        return Condition(f"{self} keeps its running containers", look, self.about("pod-stays"))


def _without_transfer_service(config: RuntimeConfig) -> list[str]:
    """containerd 2's unpacks only for its default snapshotter, and can cut an export short."""
    return ["--local"] if config.settings.get("version", 1) >= 3 else []


def _listed(containers: Iterable[Container]) -> str:
    return ", ".join(map(str, containers)) or "no containers"


class _SharedListing:
    """Lets waits that ask at the same time share one call.

    A caller only ever gets a listing that was begun after it asked, so none is stale.
    """

    _LEAST_INTERVAL = 0.1

    def __init__(self, fetch: Callable[[], Any]) -> None:
        self._fetch = fetch
        self._lock = threading.Lock()
        self._begun = 0.0
        self._items: list[Any] = []

    def get(self) -> list[Any]:
        asked = time.monotonic()
        with self._lock:
            if self._begun < asked:
                time.sleep(max(0, self._begun + self._LEAST_INTERVAL - time.monotonic()))
                begun = time.monotonic()
                self._items, self._begun = self._fetch() or [], begun
            return self._items
