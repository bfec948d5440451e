"""A cluster's folder in the cache: what another process needs to use it or to remove it."""

import fcntl
import re
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pydantic import BaseModel, ValidationError

from bootgate.addons.addon import State
from bootgate.artifacts.images import NodeImage, PodImage
from bootgate.config.profile import Profile
from bootgate.config.profile.options import ClusterOptions
from bootgate.core import atomic, paths
from bootgate.core.errors import HostError, UsageError
from bootgate.kube.stages import Stage
from bootgate.machines.qemu import daemon

# Short enough for a node's name, and for a static pod's after that.
_NAME = re.compile(r"[a-z0-9]([a-z0-9-]{0,22}[a-z0-9])?")


class InUse(UsageError):
    """Another process holds the cluster."""


class NodeFile(BaseModel):
    name: str
    sha256: str
    is_program: bool


class Record(BaseModel):
    name: str
    profile: Profile
    # With `engine` as it was found, never "auto".
    options: ClusterOptions
    # True when it stays until `down`.
    kept: bool = False
    image: NodeImage | None = None
    # By name, for the nodes that do not run `image`.
    node_images: dict[str, NodeImage] = {}
    stage: Stage | None = None
    # The stage that bootstrap last set out for, whether or not it got there.
    goal: Stage | None = None
    started: bool = False
    added: list[str] = []
    # By the name that a manifest gives them. A node that joins later gets the very same.
    control_plane_images: dict[str, PodImage] = {}
    cni_images: dict[str, PodImage] = {}
    own_images: dict[str, PodImage] = {}
    addons: dict[str, State] = {}
    # By their path on the nodes.
    node_files: dict[str, NodeFile] = {}

    @property
    def pod_images(self) -> dict[str, PodImage]:
        return self.control_plane_images | self.cni_images | self.own_images | self.addon_images

    @property
    def addon_images(self) -> dict[str, PodImage]:
        return {ref: image for each in self.addons.values() for ref, image in each.images.items()}

    def save(self) -> None:
        atomic.write_text(folder(self.name) / "record.json", self.model_dump_json())


def fresh_name() -> str:
    return f"run-{secrets.token_hex(3)}"


def folder(name: str) -> Path:
    if not _NAME.fullmatch(name):
        raise UsageError(f"{name!r} is no cluster name: use up to 24 of a-z, 0-9 and -")
    return paths.cache("clusters") / name


def names() -> list[str]:
    found = paths.cache("clusters").iterdir()
    return sorted(each.name for each in found if each.is_dir() and _NAME.fullmatch(each.name))


def find(name: str) -> Record | None:
    file = folder(name) / "record.json"
    try:
        return Record.model_validate_json(file.read_bytes())
    except FileNotFoundError:
        return None
    except ValidationError:
        raise HostError(f"{file} is damaged; `bootgate down --name {name}` removes it") from None


def load(name: str) -> Record:
    if record := find(name):
        return record
    raise UsageError(f"no cluster is named {name}; there are: {', '.join(names()) or 'none'}")


@contextmanager
def holding(name: str) -> Iterator[None]:
    """The right to change the cluster. The kernel takes it back however its holder dies."""
    while True:
        path = folder(name) / "lock"
        try:
            path.parent.mkdir(mode=0o700, exist_ok=True)
            lock = path.open("a")
        except FileNotFoundError:
            continue
        except OSError as error:
            raise paths.unwritable_cache(error) from None
        with lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise InUse(f"another bootgate process is using the cluster {name}") from None
            # Its last holder may have removed the folder meanwhile.
            if path.exists():
                yield
                return


def forget(name: str) -> None:
    # Virtual machines are found by their folders alone, and one may run before any record is saved.
    daemon.kill_all(folder(name))
    shutil.rmtree(folder(name), ignore_errors=True)
