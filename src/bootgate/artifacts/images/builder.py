"""Make images in an engine. It needs no `docker build`, and so no BuildKit."""

import json
import shutil
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import filelock

from bootgate.artifacts import store
from bootgate.artifacts.images import archives, layers
from bootgate.artifacts.images.references import LOCAL
from bootgate.core import paths, process
from bootgate.core.errors import HostError
from bootgate.machines.engine import Engine

_LONG = 1800
_ABSENT = ("no such image", "no such object", "image not known")


@dataclass(frozen=True)
class Image:
    ref: str
    id: str
    arch: str
    entrypoint: tuple[str, ...]
    command: tuple[str, ...]
    labels: dict[str, str]
    stop_signal: str = ""


def short_hash(key: object) -> str:
    return store.key_digest(key)[:12]


class ImageBuilder:
    def __init__(self, engine: Engine) -> None:
        self.engine = engine

    def run(
        self,
        *args: str | Path,
        stdin: Path | bytes = b"",
        check: bool = True,
        stdout: Path | None = None,
    ) -> process.Result:
        """Give it no path in the cache, which Docker from snap cannot read."""
        return self.engine.run(*args, stdin=stdin, stdout=stdout, check=check, timeout=_LONG)

    def find(self, ref: str) -> Image | None:
        answer = self.run("image", "inspect", ref, check=False)
        if not answer.ok:
            if any(words in answer.stderr.lower() for words in _ABSENT):
                return None
            raise HostError(answer.describe())
        found = json.loads(answer.stdout)[0]
        config = found.get("Config") or {}
        return Image(
            ref=ref,
            id="sha256:" + found["Id"].removeprefix("sha256:"),
            arch=found["Architecture"],
            entrypoint=tuple(filter(None, config.get("Entrypoint") or ())),
            command=tuple(config.get("Cmd") or ()),
            labels=config.get("Labels") or {},
            stop_signal=config.get("StopSignal") or "",
        )

    def ensure(self, ref: str, make: Callable[[], object]) -> Image:
        """The image `ref`, whose name says all that is in it. `make` runs only if it is absent."""
        if image := self.find(ref):
            return image
        with store.exclusive(_lock(_container_name(ref)), f"another run's work on {ref}"):
            if not (image := self.find(ref)):
                make()
                image = self.find(ref)
        if not image:
            raise HostError(f"{self.engine.name} lost the image {ref} as soon as it was made")
        return image

    def load(self, member: archives.Member) -> Image:
        """Load under a name of bootgate's, so that no tag of the user's moves."""
        ref = f"{LOCAL}/loaded:{member.id.removeprefix('sha256:')[:16]}"

        def make() -> None:
            with scratch_folder() as scratch:
                archives.rewrite(member, scratch / "image.tar", ref)
                self.run("load", stdin=scratch / "image.tar")

        return self.ensure(ref, make)

    def save(self, image: Image, target: Path) -> None:
        """By id, as in `draft`: a tag may have moved since the image was looked at."""
        self.run("save", image.id, stdout=target)

    @contextmanager
    def draft(
        self, ref: str, parent: Image, command: Sequence[str], options: Sequence[str] = ()
    ) -> Iterator["Draft"]:
        """A container with no network that may become `ref`. Use it inside `ensure(ref, ...)`."""
        name = _container_name(ref)
        if self.engine.name == "podman":
            options = [*options, "--http-proxy=false"]
        self._remove(name)
        try:
            self.run(
                *("create", "--name", name, "--network=none", "--user=0", "--pull=never"),
                *(*options, "--entrypoint", command[0], parent.id, *command[1:]),
            )
            yield Draft(self, name, ref, parent.stop_signal)
        finally:
            self._remove(name)

    @contextmanager
    def reading(self, image: Image) -> Iterator[str]:
        """A container that is never started, to take files from."""
        ref = f"{image.ref} as files"
        lock = store.exclusive(_lock(_container_name(ref)), f"another run's work on {image.ref}")
        with lock, self.draft(ref, image, ["true"]) as draft:
            yield draft.container

    def remove_leftovers(self) -> None:
        """Remove the containers and scratch folders of builds that were killed."""
        listing = self.run("ps", "--all", "--format={{.Names}}", f"--filter=name={_prefix()}")
        for name in listing.stdout.split():
            with suppress(filelock.Timeout), filelock.FileLock(_lock(name), timeout=0):
                self._remove(name)
        for held in paths.cache("drafts").glob("*/held"):
            with suppress(filelock.Timeout), filelock.FileLock(held, timeout=0):
                shutil.rmtree(held.parent, ignore_errors=True)

    def _remove(self, name: str) -> None:
        self.run("rm", "--force", "--volumes", name, check=False)


@dataclass(frozen=True)
class Draft:
    builder: ImageBuilder
    container: str
    ref: str
    stop_signal: str = ""

    def put(self, files: layers.Files, *, check: bool = True) -> process.Result:
        with scratch_folder() as scratch:
            tar = layers.write(scratch / "files.tar", files, parents=False)
            return self.builder.run("cp", "-", f"{self.container}:/", stdin=tar, check=check)

    def start(self, *, check: bool = True) -> process.Result:
        return self.builder.run("start", "--attach", self.container, check=check)

    def commit(
        self, entrypoint: Sequence[str], command: Sequence[str] = (), changes: Sequence[str] = ()
    ) -> None:
        # With an empty list, Docker would keep the draft's own.
        every = [f"ENTRYPOINT {json.dumps(entrypoint or [''])}", f"CMD {json.dumps(command)}"]
        # Podman's commit drops it, and systemd would then not shut down when a node is stopped.
        every += [f"STOPSIGNAL {self.stop_signal}"] if self.stop_signal else []
        every += changes
        self.builder.run("commit", *(f"--change={one}" for one in every), self.container, self.ref)


@contextmanager
def scratch_folder() -> Iterator[Path]:
    with (
        tempfile.TemporaryDirectory(dir=paths.cache("drafts")) as folder,
        filelock.FileLock(Path(folder, "held")),
    ):
        yield Path(folder)


def _prefix() -> str:
    # A name and not a label, since a commit would pass a label on to every node.
    return f"bootgate-draft-{short_hash(str(paths.cache()))}"


def _container_name(ref: str) -> str:
    return f"{_prefix()}-{short_hash(ref)}"


def _lock(container: str) -> Path:
    return paths.cache("drafts") / f"{container}.lock"
