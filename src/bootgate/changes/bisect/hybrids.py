"""The difference between two images as parts to search, and any choice of them as an image."""

import functools
import hashlib
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from bootgate.changes import lines, relevance
from bootgate.changes.bisect.search import Part
from bootgate.changes.bisect.symptom import Symptom
from bootgate.changes.compare import PRELOADED, Comparison
from bootgate.changes.tree import Edit, Entry, folders_above

# Beside the number of a line's step: all of a file, and its mode and owner alone.
WHOLE, METADATA = -1, -2
# Stands for all that a hybrid takes from the image that it is built on.
FIXED = "(fixed)"
_MOST_LINKED, _MOST_LINES = 6, 400
_UNIT = (".service", ".timer", ".socket", ".mount", ".path")


class Atom(NamedTuple):
    path: str
    piece: int = WHOLE


class Hybrids:
    def __init__(self, comparison: Comparison, symptom: Symptom, scratch: Path) -> None:
        self._comparison, self._scratch = comparison, scratch
        self._findings, self._named = symptom.findings, symptom.files
        # By an atom's path: the paths that it changes.
        self.covered: dict[str, list[str]] = defaultdict(list)
        for path in comparison.paths:
            self.covered[self._leader(path)].append(path)

    def parts(self) -> list[Part[Atom]]:
        comparison, files = self._comparison, {path: self._file(path) for path in self.covered}
        # A file of a package that did not change may be linked; the others go by their group.
        parts = [
            _joined(paths[0], members, linked=len(members) <= _MOST_LINKED)
            for paths in comparison.linked
            if (members := [files.pop(path) for path in paths if path in files])
        ]
        groups = defaultdict(list)
        for path, file in files.items():
            groups[comparison.groups.get(path, path)].append(file)
        return parts + [_joined(name, members) for name, members in groups.items()]

    def text(self, path: str, pieces: set[int]) -> str:
        return lines.apply(self.steps(path), pieces)

    def steps(self, path: str) -> list[lines.Step]:
        return lines.steps(*self._comparison.texts(path) or ("", ""))

    @contextmanager
    def image(self, chosen: frozenset[Atom]) -> Iterator[str]:
        """The good image with the chosen changes, as `--image` takes it."""
        old, new = self._comparison.old, self._comparison.new
        base, donor = (new, old) if Atom(FIXED) in chosen else (old, new)
        wanted = self._entries(chosen)
        differing = {p: entry for p, entry in wanted.items() if entry != base.entries.get(p)}
        copied = [p for p, entry in differing.items() if entry == donor.entries.get(p)]
        if not all((self._scratch / e.digest).exists() for p in copied if (e := wanted[p])):
            # All at once, since each fetch reads the whole image.
            donor.fetch(list(wanted), self._scratch)
        edits = {}
        for path, entry in differing.items():
            there = base.entries.get(path)
            content = self._scratch / entry.digest if entry and entry.digest else None
            edits[path] = Edit(entry, content, bool(there and entry and there.kind != entry.kind))
        with base.image.edited(edits) as name:
            yield name

    def _entries(self, chosen: frozenset[Atom]) -> dict[str, Entry | None]:
        comparison = self._comparison
        pieces = defaultdict(set)
        for path, piece in chosen:
            pieces[path].add(piece)
        wanted: dict[str, Entry | None] = {}
        for leader in self.covered.keys() - {FIXED}:
            for path in self.covered[leader]:
                old, new = comparison.sides(path)
                if leader in pieces and WHOLE not in pieces[leader] and new:
                    content = self.text(path, pieces[path]).encode(errors="surrogateescape")
                    digest = hashlib.sha256(content).hexdigest()
                    (self._scratch / digest).write_bytes(content)
                    new = (old if old and METADATA not in pieces[path] else new)._replace(
                        digest=digest
                    )
                wanted[path] = new if leader in pieces else old
        filled = {up for path, entry in wanted.items() if entry for up in folders_above(path)}
        for path in comparison.implied - wanted.keys():
            old, new = comparison.sides(path)
            if self._leader(path) != FIXED:
                wanted[path] = (old or new) if path in filled else None
        return wanted

    def _leader(self, path: str) -> str:
        comparison = self._comparison
        if comparison.new.image.is_fixed(path, " ".join(comparison.texts(path) or ())):
            return FIXED
        if comparison.groups.get(path) == PRELOADED:
            return relevance.IMAGE_STORE
        # A folder that became a link, or the reverse, cannot change apart from what is in it.
        for parent in folders_above(path):
            old, new = comparison.sides(parent)
            if old and new and old.kind != new.kind:
                return parent
        return path

    def _file(self, leader: str) -> Part[Atom]:
        comparison = self._comparison

        def weight(path: str) -> float:
            changed = comparison.changed_text(path).splitlines() if self._findings else []
            blame = 3 if path in self._named else relevance.blame(path, changed, self._findings)
            return float(3 ** (comparison.levels[path] + 2 * blame))

        name = comparison.new.image.fixed_part if leader == FIXED else lines.printable(leader)
        likeliest = max(map(weight, self.covered[leader]))
        split = functools.partial(self._lines, leader)
        return Part(name, frozenset({Atom(leader)}), likeliest, lines=split)

    def _lines(self, path: str) -> list[Part[Atom]]:
        old, new = self._comparison.sides(path)
        if self.covered[path] != [path] or not new or not self._comparison.texts(path):
            return []
        # Most lines of a new unit are needed to run it at all, and each costs a boot to show that.
        if self._comparison.why_hidden(path) or (not old and path.endswith(_UNIT)):
            return []
        said = " ".join(" ".join((each.summary, *each.evidence)) for each in self._findings)
        parts = []
        for number, step in enumerate(self.steps(path)):
            if step.acts:
                quoted = bool(step.new.strip()) and step.new.strip() in said
                weight = 3 ** (relevance.level("/", step.old + step.new) + 2 * quoted)
                parts.append(Part(path, frozenset({Atom(path, number)}), weight))
        if old and old._replace(digest="") != new._replace(digest=""):
            parts.append(Part(path, frozenset({Atom(path, METADATA)}), 3))
        return parts if len(parts) <= _MOST_LINES else []


def _joined(name: str, members: list[Part[Atom]], *, linked: bool = False) -> Part[Atom]:
    if len(members) == 1:
        return members[0]
    atoms = frozenset(atom for member in members for atom in member.atoms)
    weight = max(member.weight for member in members)
    return Part(lines.printable(name), atoms, weight, members, linked)
