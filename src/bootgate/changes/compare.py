"""The whole difference between two images."""

import posixpath
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property

from bootgate.artifacts.images.builder import scratch_folder
from bootgate.changes import kernel, lines, packages, relevance, secrecy, tree
from bootgate.changes.model import Difference, FileChange, PackageChange
from bootgate.changes.tree import Entry, Tree
from bootgate.core import events, redact, scope
from bootgate.core.errors import HostError
from bootgate.report.model import Image

PRELOADED = "preloaded images"
# A package's files below this level are listed, and their lines are not.
_LEAST_QUOTED = 2


@contextmanager
def comparing(old: tree.Image, new: tree.Image) -> Iterator["Comparison"]:
    with scratch_folder() as scratch:
        sides = ((old, scratch / "old"), (new, scratch / "new"))
        try:
            with events.span("step", "read both images"):
                before, after = scope.each(lambda side: tree.read(*side), sides)
        except OSError as error:
            raise HostError(f"cannot read the images: {error}") from error
        yield Comparison(before, after)


class Comparison:
    def __init__(self, old: Tree, new: Tree) -> None:
        self.old, self.new = old, new
        self._packages = packages.read(old), packages.read(new)
        self._secrecy = secrecy.Secrecy(old), secrecy.Secrecy(new)
        every = old.entries.keys() | new.entries.keys()
        differing = {path for path in every if old.entries.get(path) != new.entries.get(path)}
        parents = {posixpath.dirname(path) for path in differing}
        # Folders that come and go with the files in them, and are no change of their own.
        self.implied = {path for path in differing & parents if not all(self.sides(path))}
        self.paths = sorted(differing - self.implied)

    def sides(self, path: str) -> tuple[Entry | None, Entry | None]:
        return self.old.entries.get(path), self.new.entries.get(path)

    def texts(self, path: str) -> tuple[str, str] | None:
        """None unless it is a text file wherever it exists."""
        old, new = (
            each.text(path) if path in each.entries else "" for each in (self.old, self.new)
        )
        return None if old is None or new is None else (old, new)

    def is_private(self, path: str) -> bool:
        """Whether, in either image, not everyone may read it."""
        return not all(each.is_open(path) for each in self._secrecy)

    def why_hidden(self, path: str) -> str:
        if self.is_private(path):
            return "not everyone may read it"
        return "it may be secret" if secrecy.has_a_secrets_name(path) else ""

    def changed_text(self, path: str) -> str:
        """The lines that only one side has, or a link's targets. Not for showing."""
        if texts := self.texts(path):
            return "\n".join(sorted(set(texts[0].splitlines()) ^ set(texts[1].splitlines())))
        return " ".join(each.target for each in self.sides(path) if each)

    @cached_property
    def packages(self) -> dict[str, PackageChange]:
        if any(each.problem for each in self._packages):
            return {}
        old, new = (each.versions for each in self._packages)
        return {each.name: each for each in PackageChange.between(old, new)}

    def owner(self, path: str) -> str | None:
        return self._packages[1].owners.get(path) or self._packages[0].owners.get(path)

    @cached_property
    def noise(self) -> dict[str, str]:
        """The kind of noise, by path. A change of mode, owner or kind never is any."""
        found = {}
        for path in self.paths:
            plain = {each._replace(digest="") for each in self.sides(path) if each}
            if len(plain) == 1 and plain.pop().kind != "link":
                found[path] = relevance.noise(path, *(self.texts(path) or (None, None)))
        return {path: kind for path, kind in found.items() if kind}

    @cached_property
    def groups(self) -> dict[str, str]:
        """By path, for the files that are not a change of their own."""
        found = {}
        for path in self.paths:
            if path.startswith(f"{relevance.IMAGE_STORE}/"):
                found[path] = PRELOADED
            elif (owner := self.owner(path)) and owner in self.packages:
                found[path] = owner
        return self.noise | found

    @cached_property
    def linked(self) -> list[list[str]]:
        own = (path for path in self.paths if path not in self.groups)
        return relevance.linked({path: self.changed_text(path) for path in own})

    @cached_property
    def levels(self) -> dict[str, int]:
        found = {path: 0 if path in self.noise else relevance.level(path) for path in self.paths}
        for path, group in self.groups.items():
            found[path] = min(found[path], 2 if group == PRELOADED else 4)
        for paths in self.linked:
            highest = max(relevance.level(path, self.changed_text(path)) for path in paths)
            found |= dict.fromkeys(paths, highest)
        return found

    def difference(self, *, every_line: bool = False) -> Difference:
        files: list[FileChange] = []
        noise: list[FileChange] = []
        # Files that belong together stay side by side.
        leaders = {path: paths[0] for paths in self.linked for path in paths}
        for path in sorted(self.paths, key=lambda p: (-self.levels[p], leaders.get(p, p), p)):
            group = self.groups.get(path)
            quoted = not group or (group != PRELOADED and self.levels[path] >= _LEAST_QUOTED)
            is_noise = path in self.noise and group == self.noise[path]
            (noise if is_noise else files).append(self.describe(path, quote=quoted or every_line))
        images = [Image(ref=t.image.name, digest=t.image.digest) for t in (self.old, self.new)]
        notes = [
            f"The packages of {image.ref} are not listed: {found.problem}."
            for image, found in zip(images, self._packages, strict=True)
            if found.problem
        ]
        return Difference(
            old=images[0],
            new=images[1],
            files=files,
            packages=list(self.packages.values()),
            kernel=kernel.between(self.old, self.new),
            noise=noise,
            notes=notes,
        )

    def describe(self, path: str, *, quote: bool = True, old_text: str | None = None) -> FileChange:
        """With `old_text`, the lines are those that lead from it to the new file."""
        old, new = self.sides(path)
        details = _details(old, new, with_targets=not self.is_private(path))
        change = FileChange(
            path=lines.printable(path),
            change="changed" if old and new else "added" if new else "removed",
            details=[redact.text(lines.printable(each)) for each in details],
            package=self.owner(path),
            group=self.groups.get(path),
            relevance=self.levels[path],
        )
        present = [each for each in (old, new) if each]
        if old and new and (old.digest == new.digest or old.kind != new.kind):
            return change
        if not (texts := self.texts(path)):
            change.details += ["binary content"] * (present[0].kind == "file")
        elif why := self.why_hidden(path):
            change.details.append(f"content not shown, as {why}")
        elif quote:
            env = any(each.is_environment(path) for each in self._secrecy)
            before = texts[0] if old_text is None else old_text
            change.lines = lines.shown(before, texts[1], path, env=env)
            if old and new and not change.lines and before != texts[1]:
                change.details.append("only the line endings differ")
        if old and new and change.details and (change.lines or (texts and not quote)):
            change.details.insert(0, "content")
        return change


def _details(old: Entry | None, new: Entry | None, *, with_targets: bool) -> list[str]:
    def kind(entry: Entry) -> str:
        return f"{entry.kind} {entry.target * with_targets}".strip()

    if not (old and new):
        only = old or new
        return [kind(only)] if only and only.kind != "file" else []
    if old.kind != new.kind:
        return [f"{kind(old)} → {kind(new)}"]
    names = sorted({name for name, _ in {*old.attributes} ^ {*new.attributes}})
    said = {
        f"mode {old.mode:04o} → {new.mode:04o}": old.mode != new.mode,
        f"owner {old.uid}:{old.gid} → {new.uid}:{new.gid}": (old.uid, old.gid)
        != (new.uid, new.gid),
        "target" + f" {old.target} → {new.target}" * with_targets: old.target != new.target,
        f"extended attributes {', '.join(names)}": bool(names),
    }
    return [text for text, differs in said.items() if differs]
