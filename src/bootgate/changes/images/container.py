"""A container image: read by its layers, and edited by one more on top."""

import io
import json
import os
import re
import secrets
import tarfile
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from bootgate.artifacts.images import Request, archives, derived
from bootgate.artifacts.images.builder import Image, ImageBuilder, scratch_folder
from bootgate.artifacts.images.references import LOCAL
from bootgate.changes.images import layers
from bootgate.changes.tree import Edit, Entry, Found
from bootgate.core import interrupts
from bootgate.core.errors import HostError, UsageError

CONFIGURATION = "(image configuration)"
_REMOVED = "/bootgate-removed"


@dataclass
class ContainerImage:
    name: str
    digest: str
    builder: ImageBuilder
    image: Image
    # What a run puts on top of an image before it boots it.
    request: Request
    fixed_part: str = "the image's configuration and the files that the engine covers"
    why_not_editable: str = ""

    def walk(self) -> Generator[Found]:
        yield Found(CONFIGURATION, Entry("file", 0o644), io.BytesIO(self._configuration()))
        with scratch_folder() as scratch:
            self.builder.save(self.image, saved := scratch / "image.tar")
            try:
                member = next(m for m in archives.members(saved) if m.arch == self.image.arch)
                yield from layers.walk(archives.layers_of(member))
            except (UsageError, tarfile.TarError) as error:
                raise HostError(
                    f"cannot read {self.name} as the engine saves it: {error}"
                ) from None

    def is_fixed(self, path: str, text: str) -> bool:
        return path in (CONFIGURATION, *layers.COVERED)

    @contextmanager
    def edited(self, edits: dict[str, Edit]) -> Iterator[str]:
        builder, ref = self.builder, f"{LOCAL}/hybrid:{secrets.token_hex(6)}"
        made = [ref]
        try:
            hybrid = builder.ensure(ref, lambda: self._commit(ref, edits))
            # The run would make this one too, and leave it in the engine.
            made.append(derived.Changes(self.request, hybrid.arch).apply(builder, hybrid).ref)
            yield ref
        finally:
            with interrupts.shielded():
                builder.run("rmi", *reversed(made), check=False)

    def _commit(self, ref: str, edits: dict[str, Edit]) -> None:
        gone = [path for path, edit in edits.items() if edit.replaces or not edit.entry]
        # The list of paths goes last, and with the same `rm`, which may itself be on it.
        command = ["/bin/sh", "-c", f"xargs -0 -x -s 1500000 rm -rf -- {_REMOVED} <{_REMOVED}"]
        with self.builder.draft(ref, self.image, command) as draft, scratch_folder() as scratch:
            if gone:
                draft.put({_REMOVED[1:]: b"\0".join(map(os.fsencode, gone))})
                draft.start()
            # Podman would give every file to root.
            owners = ["--archive=false"] if self.builder.engine.name == "podman" else []
            layer = layers.write(scratch / "layer.tar", edits)
            self.builder.run("cp", *owners, "-", f"{draft.container}:/", stdin=layer)
            user = [f"USER {self._inspect().get('User') or 0}"]
            draft.commit(self.image.entrypoint, self.image.command, user)

    def _inspect(self) -> dict[str, object]:
        described = json.loads(self.builder.run("image", "inspect", self.image.id).stdout)
        return dict(described[0].get("Config") or {})

    def _configuration(self) -> bytes:
        """What of it can change how a node boots, without what bootgate's own layer adds."""
        config, image = self._inspect(), self.image
        entrypoint = image.entrypoint[derived.is_guarded(image) :]
        lines = [f"ENTRYPOINT {json.dumps(entrypoint)}", f"CMD {json.dumps(image.command)}"]
        for word, key in (("ENV", "Env"), ("VOLUME", "Volumes")):
            values = config.get(key)
            if isinstance(values, list | dict):
                lines += [f"{word} {_word(each)}" for each in sorted(values)]
        if config.get("User") not in (None, "", "0", "root"):
            lines.append(f"USER {config['User']}")
        if label := image.labels.get(derived.KUBEADM_LABEL):
            lines.append(f"LABEL {derived.KUBEADM_LABEL}={label}")
        return "".join(f"{line}\n" for line in lines).encode()


def _word(text: str) -> str:
    return json.dumps(text) if re.search(r"""[\s"'\\]""", text) else text
