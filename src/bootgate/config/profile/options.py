"""The cluster options that commands share: a profile, and what the flags change in it."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Literal, get_args

from pydantic import ValidationError

from bootgate.config import userfile
from bootgate.config.profile import Profile, disks, load, names, values
from bootgate.config.profile.vm import Vm
from bootgate.core.errors import UsageError

Engine = Literal["auto", "host", "private"]


@dataclass(frozen=True)
class ClusterOptions:
    profile: str = "kind-flannel"
    kubernetes: str | None = None
    image: str | None = None
    node_setup: Path | None = None
    node_files: tuple[str, ...] = ()
    replace_images: tuple[str, ...] = ()
    assets: Path | None = None
    engine: Engine = "auto"
    as_container: bool = False

    def resolve(self, *, of_any_image: bool = False) -> Profile:
        """The profile with the flags applied. Every option is checked, before anything starts."""
        profile = load(self.profile)
        changes: dict[str, object] = {}
        # An empty value is refused, not ignored: `--image "$UNSET"` must not pass the default.
        if self.image is not None:
            with _blaming("--image"):
                changes = {"image": values.image(self.image, Path.cwd()), "kubernetes": None}
        if self.kubernetes is not None:
            with _blaming("--kubernetes"):
                changes["kubernetes"] = values.kubernetes_version(self.kubernetes)
        if self.node_setup:
            with _blaming("--node-setup"):
                if not userfile.read_text(values.existing(self.node_setup, Path.cwd())).strip():
                    raise ValueError(f"{self.node_setup} is empty")
        if self.assets:
            with _blaming("--assets"):
                values.existing(self.assets, Path.cwd(), folder=True)
        with _blaming("--engine"):
            if (meant := values.one_of(*get_args(Engine))(self.engine)) != self.engine:
                raise ValueError(f"{self.engine!r} is not known; did you mean {meant}?")
        self.file_pairs()
        self.replacement_pairs()
        if profile.cni_manifest and not userfile.read_documents(profile.cni_manifest):
            raise UsageError(f"{profile.cni_manifest}: the CNI's manifest is empty")
        if not of_any_image:
            image = str(changes.get("image") or profile.image or "")
            changes |= _for_a_disk(profile, image, self.as_container)
        try:
            return Profile.model_validate(dict(profile) | changes) if changes else profile
        except ValidationError as error:
            cause = error.errors()[0]["ctx"]["error"]
            raise UsageError(f"the flags do not fit the profile {profile.name}: {cause}") from None

    def file_pairs(self) -> tuple[tuple[Path, str], ...]:
        """Each --node-file, as a file here and its absolute path on the nodes."""
        sources: dict[str, Path] = {}
        with _blaming("--node-file"):
            for text in self.node_files:
                source, colon, rest = text.rpartition(":/")
                if not (source and colon) or "\n" in rest:
                    raise ValueError(f"{text!r} is not SRC:DEST with an absolute DEST")
                file = values.existing(source, Path.cwd())
                target = PurePosixPath("/", rest.lstrip("/"), file.name if text[-1] == "/" else "")
                if str(target) in sources:
                    raise ValueError(f"{target} is given twice")
                sources[str(target)] = file
        return tuple((file, target) for target, file in sources.items())

    def replacement_pairs(self) -> tuple[tuple[str, str], ...]:
        """Each --replace-image, as a name and a reference or an archive's absolute path."""
        replacements: dict[str, str] = {}
        with _blaming("--replace-image"):
            for text in self.replace_images:
                name, _, image = (part.strip() for part in text.partition("="))
                if not (name and image):
                    raise ValueError(f"{text!r} is not NAME=REF")
                if name in replacements:
                    raise ValueError(f"{name} is given twice")
                replacements[name] = values.image(image, Path.cwd())
        return tuple(replacements.items())

    def argv(self) -> list[str]:
        """The flags that repeat these options from any folder."""
        here = Path.cwd()
        flags = [
            ("--profile", load(self.profile).origin),
            ("--kubernetes", self.kubernetes),
            ("--image", self.image and values.image(self.image, here)),
            ("--node-setup", self.node_setup and values.located(self.node_setup, here)),
            *(("--node-file", f"{file}:{target}") for file, target in self.file_pairs()),
            *(("--replace-image", f"{name}={ref}") for name, ref in self.replacement_pairs()),
            ("--assets", self.assets and values.located(self.assets, here)),
            ("--engine", None if self.engine == "auto" else self.engine),
        ]
        words = [word for flag, value in flags if value for word in (flag, str(value))]
        return words + ["--as-container"] * self.as_container


def _for_a_disk(profile: Profile, image: str, as_container: bool) -> dict[str, object]:
    """What changes in the profile if `image` is a virtual machine's disk."""
    with _blaming("--image"):
        named = [image, *(node.image for node in profile.nodes)]
        kinds = {disks.is_disk(each): each for each in named if each}
    if as_container:
        if profile.vm or profile.hosts:
            key = "vm" if profile.vm else "hosts"
            raise UsageError(
                f"--as-container does not go with `{key}` in the profile {profile.name}"
            )
        return {}
    if len(kinds) > 1:
        raise UsageError(f"{kinds[True]} is a disk and {kinds[False]} is not; use one kind of node")
    is_disk = True in kinds
    if profile.vm and not is_disk:
        raise UsageError(
            f"the profile {profile.name} has `vm`, so the image must be a disk; "
            "`bootgate image build --format qcow2` makes one"
        )
    if not is_disk or profile.hosts:
        return {}
    if profile.provider == "kind" and profile.origin not in names():
        raise UsageError(f"kind cannot boot a disk; set `provider: kubeadm` in {profile.origin}")
    name = profile.name.replace("kind-", "kubeadm-") if profile.provider == "kind" else profile.name
    return {"name": name, "provider": "kubeadm", "vm": profile.vm or Vm()}


@contextmanager
def _blaming(flag: str) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise UsageError(f"{flag}: {error}") from None
