"""What differs between two images, and which of that can have changed a value."""

import difflib
import re
from collections.abc import Iterable

from bootgate.inspection.behaviour.change import CONTAINERD, KUBERNETES, Change, Side
from bootgate.report.behaviour import Area, Cause, Source

SYSTEM = "the operating system"
# Whose release can change an area when no file of the image has. For the others, the system's.
_RELEASES = {
    "pod": (CONTAINERD, "runc", KUBERNETES, SYSTEM),
    "node": (KUBERNETES,),
    **dict.fromkeys(
        ("port", "access", "mode", "daemon", "sysctl"), (KUBERNETES, CONTAINERD, SYSTEM)
    ),
}
_NO_SETTING = ("soft", "hard", "enabled", "service")
_UNIT_SAYS = {True: "enabled", False: "no longer enabled"}
# difflib takes quadratic time, and a summary has no room for more.
_MOST_LINES = 2000
MOST_SUSPECTS = 5


class Causes:
    def __init__(self, baseline: Side, candidate: Side) -> None:
        self._sides = baseline, candidate
        self._old, self._new = (
            {path: file for area in side.areas.values() for path, file in area.files.items()}
            for side in self._sides
        )
        self._releases = {
            name: Cause(kind="release", name=name, summary=f"{old} → {new}")
            for name, old in baseline.releases.items()
            if (new := candidate.releases.get(name, old)) != old
        }
        old_units, new_units = (side.areas.get("unit", Area()).values for side in self._sides)
        self._units = {
            name: Cause(kind="unit", name=name, summary=_UNIT_SAYS[name in new_units])
            for name in sorted(old_units.keys() ^ new_units.keys())
        }
        paths = {*self._old, *self._new, *baseline.inventory, *candidate.inventory}
        self._files = {path: self._of(path) for path in sorted(paths) if self._differs(path)}

    def all(self) -> list[Cause]:
        return once([*self._units.values(), *self._files.values(), *self._releases.values()])

    def of(self, change: Change) -> list[Cause]:
        names = _sources(change) + [change.key] * (change.area == "unit")
        changed = self._units | self._files
        own = [
            changed.get(name) or self._of(name)
            for name in names
            if name in changed or (name.startswith("/") and self._is_the_value(name))
        ]
        naming = self.naming(change)
        own.sort(key=lambda cause: (cause.kind != "unit", cause not in naming))
        programs = (change.program,) if change.program else _RELEASES.get(change.area, (SYSTEM,))
        releases = [self._releases[name] for name in programs if name in self._releases]
        # A file that only may set it comes after a release whose default it is.
        if change.program and not change.is_set:
            return once([*naming, *releases, *own])
        itself = [Cause(kind="file", name=change.key, summary="changed")] * (change.area == "mode")
        return once([*own, *naming, *releases]) or itself

    def suspects(self) -> list[Cause]:
        return once([*self._units.values(), *self._files.values()])[:MOST_SUSPECTS]

    def naming(self, change: Change) -> list[Cause]:
        """A flag, a key and a unit's setting spell one name with other cases and dashes."""
        word = _bare("".join(spelt_parts(change.key)[-1:]))
        known = _sources(change) if change.program else []
        return [
            cause
            for path, cause in self._files.items()
            if len(word) > 3 and (path in known or not known)
            if any(word in _bare(line.partition("#")[0]) for line in cause.lines)
        ]

    def _is_the_value(self, path: str) -> bool:
        return not any(side.get(path, Source()).digest for side in (self._old, self._new))

    def _differs(self, path: str) -> bool:
        if not self._is_the_value(path):
            return self._old.get(path, Source()).digest != self._new.get(path, Source()).digest
        old, new = (side.inventory for side in self._sides)
        return bool(old and new) and old.get(path) != new.get(path)

    def _of(self, path: str) -> Cause:
        was, now = self._old.get(path), self._new.get(path)
        old, new = (side.inventory.get(path) for side in self._sides)
        if package := self._package(was or Source(), now or Source()):
            return package
        if any(text and text.startswith("sha256:") for text in (old, new)):
            program = {"kubelet": KUBERNETES}.get(name := path.rpartition("/")[2], name)
            if program in self._releases:
                return self._releases[program]
            old, new = old and " ", new and " "
        had, has = was or old is not None, now or new is not None
        summary = "changed" if bool(had) == bool(has) else "added" if has else "removed"
        before, after = (text.splitlines()[:_MOST_LINES] if text else [] for text in (old, new))
        lines = list(difflib.unified_diff(before, after, n=0, lineterm=""))[2:]
        shown = [line for line in lines if line[0] in "+-" and line[1:].strip()]
        return Cause(kind="file", name=path, summary=summary, lines=shown)

    def _package(self, was: Source, now: Source) -> Cause | None:
        name = now.package or was.package
        old, new = (
            next((file.version for file in side.values() if file.package == name), "")
            for side in (self._old, self._new)
        )
        if not name or old == new:
            return None
        # A record names only the packages that are in use, so the other image may have it too.
        summary = f"{old} → {new}" if old and new else old or new
        own = self._releases.get(KUBERNETES if name.startswith("kube") else name.partition(".")[0])
        return own or Cause(kind="package", name=name, summary=summary)


def once(causes: Iterable[Cause]) -> list[Cause]:
    return list({(cause.kind, cause.name): cause for cause in causes}.values())


def spelt_parts(key: str) -> list[str]:
    """Those that a file may spell out, which a size of page is not."""
    return [part for part in re.sub(r"-\d+[KMG]i$", "", key).split(".") if part not in _NO_SETTING]


def _sources(change: Change) -> list[str]:
    found = []
    for sources in (change.after.sources, change.before.sources):
        starts = [name for name in sources if name[-1] == "*" and change.key.startswith(name[:-1])]
        found += [path for name in (change.key, *starts) for path in sources.get(name, [])]
    return found


def _bare(text: str) -> str:
    return re.sub(r"[\W_]", "", text).lower()
