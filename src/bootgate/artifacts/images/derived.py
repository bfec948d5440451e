"""The layer that is put on a node image before it boots: the guard, and the user's changes."""

import re
from pathlib import Path, PurePosixPath

from pydantic import BaseModel

from bootgate.artifacts import store
from bootgate.artifacts.images import layers, toolbox
from bootgate.artifacts.images.builder import Draft, Image, ImageBuilder, short_hash
from bootgate.artifacts.images.layers import Entry, File
from bootgate.artifacts.images.model import Request
from bootgate.artifacts.images.references import LOCAL
from bootgate.config import userfile
from bootgate.core import events
from bootgate.core.errors import HostError, UsageError
from bootgate.machines.confinement import CAPABILITIES

KUBEADM_LABEL = "bootgate.kubeadm"
VERSION_LABEL = "bootgate.kubernetes"
# The CNI plugins that the image is known to have had, and those of them that it has lost.
PLUGINS_LABEL = "bootgate.plugins"
REMOVED_LABEL = "bootgate.removed-plugins"
# An `OfADisk`, on an image that was made of one.
DISK_LABEL = "bootgate.disk"
_REFUSED_LABEL = "bootgate.setup-was-refused"
# What this layer holds for the report, beside the guard and the user's changes.
_SUPPLIED_LABEL = "bootgate.supplied"

# systemd shuts down in order on this one.
STOP_SIGNAL = "STOPSIGNAL SIGRTMIN+3"
GUARD = "/usr/local/lib/bootgate/guard"
HARNESS = Path(__file__).parent / "recipe/harness"
GUARD_FILES = {f"{PurePosixPath(GUARD[1:]).parent}/{path.name}": path for path in HARNESS.iterdir()}
ENGINES_FILES = ("/etc/hostname", "/etc/hosts", "/etc/resolv.conf")
_SETUP = "/bootgate-setup"
_MARK = "bootgate-fact:"
# Runs the user's script, if there is one, and then says what the image holds. Of the image's
# programs it needs only the shell.
_WRAPPER = f"""
echo {_MARK}started
for file in /opt/cni/bin/*; do [ ! -e "$file" ] || set -- "$@" "${{file##*/}}"; done
if [ -s {_SETUP} ]; then
    IFS= read -r line <{_SETUP}
    case $line in '#!'*) shell= ;; *) shell=$(command -v bash || echo sh) ;; esac
    $shell {_SETUP} >&2 </dev/null || exit
    rm -f {_SETUP} 2>/dev/null || : >{_SETUP}
fi
for plugin; do [ -e "/opt/cni/bin/$plugin" ] || echo "{_MARK}removed $plugin"; done
exec 2>/dev/null
PATH=$PATH:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin:/opt/bin
release=; read -r release </kind/version
[ -n "$release" ] || echo {_MARK}not-for-kind
echo "{_MARK}version ${{release:-$(kubeadm version -o short || kubelet --version)}}"
{toolbox.SURVEY}
"""
# An entrypoint or a command with one of these names is a base image's, and boots nothing.
_SHELLS = ("sh", "bash", "dash", "ash")
_REFUSAL = re.compile(
    r"^(sysctl|modprobe|swapoff|swapon|mount):.*"
    r"(read-only|permission denied|not permitted|not superuser|FATAL)",
    re.IGNORECASE | re.MULTILINE,
)
_USE_A_VM = (
    "A container node shares this host's kernel, so the script cannot change sysctls, modules or "
    "swap. To test such changes, use virtual machines."
)
_ELF_MACHINES = {3: "386", 21: "ppc64le", 22: "s390x", 40: "arm", 62: "amd64", 183: "arm64"}


class OfADisk(BaseModel):
    added: list[str] = []
    # By mount point, the options in /etc/fstab that restrict a machine and not a container.
    restrictions: dict[str, str] = {}
    # The stretches of containerd's database that hold names of kubeadm's images.
    image_names: str = ""


def of_a_disk(image: Image) -> OfADisk | None:
    label = image.labels.get(DISK_LABEL)
    return OfADisk.model_validate_json(label) if label else None


class Changes:
    """What --node-file and --node-setup ask for, checked before anything slow begins."""

    def __init__(self, request: Request, arch: str) -> None:
        self._setup = request.node_setup
        self.files: dict[str, Entry] = {}
        for source, destination in request.node_files:
            self.files[_destination(destination)] = node_file(source, arch)
        if self._setup:
            self.files[_SETUP[1:]] = userfile.read_text(self._setup).encode()
        self.described = described(request, arch)

    def apply(self, builder: ImageBuilder, parent: Image, *, to_boot: bool = True) -> Image:
        """`to_boot` adds what a run needs and the image lacks. A build leaves that to the run."""
        known = " ".join(parent.labels.get(label, "") for label in (PLUGINS_LABEL, REMOVED_LABEL))
        command = ["/bin/sh", "-c", _WRAPPER, "sh", *known.split()]
        key = [parent.id, layers.fingerprint(self.files | GUARD_FILES), _WRAPPER, to_boot]
        ref = f"{LOCAL}/derived:{short_hash(key)}"
        # An engine's defaults, which its owner can widen, have none of these.
        options = [f"--cap-drop={name}" for name in CAPABILITIES]

        def make() -> None:
            with (
                events.span("step", "prepare the node image"),
                builder.draft(ref, parent, command, options) as draft,
            ):
                if self.files and not (copied := draft.put(self.files, check=False)).ok:
                    problem = UsageError if "overwrite" in copied.stderr else HostError
                    raise problem(f"cannot put files in the node image: {copied.stderr.strip()}")
                said, labels = self._run(draft)
                files, names = _supplies(said, parent.arch) if to_boot else ({}, [])
                # After the script, so that it cannot undo the guard.
                draft.put(files | GUARD_FILES)
                labels.append(f'{_SUPPLIED_LABEL}="{";".join(names)}"')
                changes = [STOP_SIGNAL, *(f"LABEL {label}" for label in labels)]
                draft.commit([GUARD, *_init(parent)], changes=changes)

        image = builder.ensure(ref, make)
        if image.labels.get(_REFUSED_LABEL) == "true":
            events.record("warning", f"part of the set-up script was refused. {_USE_A_VM}")
        return image

    def _run(self, draft: Draft) -> tuple[str, list[str]]:
        """What the wrapper printed, and the labels that follow from it."""
        result = draft.start(check=False)
        refused = bool(_REFUSAL.search(result.stderr))
        output = result.stderr.strip()[-3000:]
        if f"{_MARK}started" not in result.stdout:
            if "/bin/sh" in result.stderr:
                raise UsageError(f"this is not a node image, as it has no shell:\n{output}")
            raise HostError(result.describe())
        if not result.ok:
            # A dead engine must not read as a failed script.
            draft.builder.engine.require_alive()
            raise UsageError(
                f"the set-up script {self._setup} exited {result.code}. It runs as root with no "
                f"network, before systemd starts. Its output:\n{output or '(none)'}"
                + (f"\n{_USE_A_VM}" if refused else "")
            )
        removed = re.findall(rf"^{_MARK}removed ([\w.-]+)$", result.stdout, re.MULTILINE)
        found = re.search(rf"^{_MARK}version .*?v(\d+\.\d+\.\d+)", result.stdout, re.MULTILINE)
        return result.stdout, [
            f'{REMOVED_LABEL}="{" ".join(sorted(set(removed)))}"',
            f'{_REFUSED_LABEL}="{str(refused).lower()}"',
            *([f'{VERSION_LABEL}="{found[1]}"'] if found else []),
        ]


def _init(image: Image) -> tuple[str, ...]:
    """What the guard hands over to. With nothing, it looks for systemd."""
    words = (*image.entrypoint[is_guarded(image) :], *image.command)
    named = any(re.search("init|systemd", word) for word in words)
    idle = not image.entrypoint or (words and PurePosixPath(words[0]).name in _SHELLS)
    return () if idle and not named else words


def _supplies(said: str, arch: str) -> tuple[dict[str, Entry], list[str]]:
    release = re.search(rf"^{_MARK}version .*?(v\d+\.\d+\.\d+\S*)", said, re.MULTILINE)
    if not release:
        return {}, []
    lacking = toolbox.lacking(said)
    files: dict[str, Entry] = {**toolbox.files(lacking, arch)}
    names = toolbox.described(lacking)
    if f"{_MARK}not-for-kind" in said:
        files["kind/version"] = release[1].encode()
        names.append("/kind/version, which kind reads")
    return files, names


def supplied(image: Image) -> list[str]:
    return list(filter(None, image.labels.get(_SUPPLIED_LABEL, "").split(";")))


def described(request: Request, arch: str) -> list[str]:
    """For the report. A file that cannot be used is refused here."""
    added = []
    for source, destination in request.node_files:
        node_file(source, arch)
        added.append(f"{destination} from {source} (sha256:{store.file_digest(source)})")
    if setup := request.node_setup:
        added.append(f"set-up script {setup} (sha256:{store.file_digest(setup)})")
    return added


def is_guarded(image: Image) -> bool:
    return image.entrypoint[:1] == (GUARD,)


def _destination(text: str) -> str:
    path = PurePosixPath(text)
    if not path.is_absolute() or ".." in path.parts or len(path.parts) < 2:
        raise UsageError(f"--node-file: {text!r} is not the absolute path of a file")
    if path.parts[1] in ("dev", "proc", "run", "sys", "tmp") or str(path) in ENGINES_FILES:
        raise UsageError(f"--node-file: the engine mounts over {text} when a node starts")
    return str(path).lstrip("/")


def built_for(head: bytes) -> str | None:
    """The architecture of a program, from its first 20 bytes."""
    if not head.startswith(b"\x7fELF") or len(head) != 20:
        return None
    machine = int.from_bytes(head[18:], "little" if head[5] == 1 else "big")
    return _ELF_MACHINES.get(machine, "another architecture")


def node_file(source: Path, arch: str) -> File:
    try:
        with source.open("rb") as file:
            head = file.read(20)
    except OSError as error:
        raise UsageError(f"--node-file: cannot read {source}: {error.strerror}") from error
    mode = source.stat().st_mode & 0o777
    if head.startswith(b"\xcf\xfa\xed\xfe"):
        raise UsageError(f"--node-file: {source} is a macOS program; build it for linux/{arch}")
    if machine := built_for(head):
        if machine != arch:
            raise UsageError(f"--node-file: {source} is built for {machine}; nodes are {arch}")
        # A downloaded program has seldom kept its mode.
        mode |= 0o755
    return File(source, mode)
