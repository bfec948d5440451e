"""Where a node's state came from: the line of a unit, a kubelet setting or a script that set it."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from bootgate.inspection.snapshot import Snapshot
from bootgate.inspection.subjects.boot import Boot
from bootgate.inspection.subjects.files import KUBELET_CONFIG, Files, parse_yaml
from bootgate.inspection.subjects.journal import Journal
from bootgate.inspection.subjects.kubelet import Kubelet
from bootgate.inspection.subjects.site import Site
from bootgate.inspection.subjects.units import Units

_PATH = re.compile(r"/[\w./@+-]+")
_FLAG = re.compile(r"""(?<![\w-])--([a-z][\w-]*)(?:[= ](?!-)[^\s"']*)?""")
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Za-z][a-z]+")
# They are in too many names and errors to tell anything.
_COMMON = {"enabl", "kubel", "conta", "confi", "defau", "error", "faile", "serve", "false", "test"}
# kubeadm's own, and the way to more settings.
_PLUMBING = {"config", "config-dir", "kubeconfig", "bootstrap-kubeconfig", "apiVersion", "kind"}


class Job(NamedTuple):
    """Something of the image's own that has run, or may have."""

    name: str
    title: str
    # Those of its unit, and of the scripts and rule files that they lead to.
    files: list[str]
    # It runs again and again, or all the time.
    repeats: bool


def where(place: str) -> str:
    """`path:line` alone, for a summary."""
    return place.partition(": ")[0]


def placed(path: str, text: str) -> Iterator[tuple[str, str]]:
    """Each line of a file, and its place as `path:line: text`."""
    for number, line in enumerate(text.splitlines(), 1):
        yield line, f"{path}:{number}: {line.strip()}"


def first_line(host: Snapshot, paths: Iterable[str], pattern: str) -> str:
    """The place of the first that matches, in the first file that has one."""
    return next(filter(None, (host[Files].quote(path, pattern) for path in paths)), "")


def unit_line(host: Snapshot, unit: dict[str, str], key: str) -> str:
    """The last word on a unit's setting, and why systemd passes over it, if it does."""
    paths = [*reversed(unit.get("DropInPaths", "").split()), unit.get("FragmentPath", "")]
    defaults = (path for path in host[Files].files if path.startswith("/etc/systemd/system.conf"))
    line = first_line(host, paths, f"(?i)^ *({key}) *=")
    line = line or first_line(host, defaults, f"^Default({key})=")
    why = ignored_lines(host).get(where(line))
    return f"{line}, of which systemd says: {why}" if why else line


def ignored_lines(host: Snapshot) -> dict[str, str]:
    """What systemd has said against lines of unit files, by `path:line`."""
    logged = (x for lines in host[Journal].lines.values() for x in lines if x.program == "systemd")
    said = [*(line.text for line in logged), *host[Boot].complaints]
    found = (re.fullmatch(r"(/\S+:\d+): (.*[Ii]gnoring.*)", text) for text in said)
    return {match[1]: match[2] for match in found if match}


def _kubelet_settings(host: Snapshot) -> list[tuple[str, str]]:
    """The name and place of each that is the image's, not kubeadm's. Flags win, so come first."""
    files, found = host[Files].files, []
    for path in host[Kubelet].flag_files:
        for line, place in () if path.endswith("kubeadm-flags.env") else placed(path, files[path]):
            if not line.lstrip().startswith("#"):
                found += [(flag, place) for flag in _FLAG.findall(line)]
    for path in reversed(host[Kubelet].files):
        with suppress(ValueError):
            for key in _keys(parse_yaml(files[path])) if path != KUBELET_CONFIG else ():
                found.append((key, host[Files].quote(path, _key(key)) or path))
    return [(name, place) for name, place in found if name not in _PLUMBING]


def related(host: Snapshot, text: str) -> list[str]:
    """The places of the kubelet's settings that share a word with `text`, the closest first."""
    said = _stems(text)
    scored = [(len(_stems(name) & said), place) for name, place in _kubelet_settings(host)]
    return [place for score, place in sorted(scored, key=lambda pair: -pair[0]) if score]


def jobs(host: Snapshot) -> Iterator[Job]:
    for name, unit in host[Units].site.items():
        timer = next((t for t in unit.get("TriggeredBy", "").split() if t.endswith(".timer")), "")
        files = _reached(host, [unit.get("FragmentPath", ""), *unit.get("DropInPaths", "").split()])
        if unit.get("ExecMainStartTimestampMonotonic") != "0" or name.endswith(".mount"):
            title = f"{name}, which {timer} runs," if timer else name
            yield Job(name, title, files, bool(timer) or unit.get("SubState") == "running")
    for path in host[Site].files:
        if re.match(r"/etc/(cron|tmpfiles)", path):
            title = f"the cron job {path}" if "cron" in path else "systemd-tmpfiles"
            yield Job(path, title, _reached(host, [path]), repeats=True)


def rule_line(host: Snapshot, rule: str) -> str:
    """The line of a script or a rule file that is most like a firewall rule."""
    wanted = _terms(rule)
    lines = (
        (len(wanted & _terms(line)) / len(wanted | _terms(line)), place)
        for path, text in host[Site].files.items()
        for line, place in placed(path, text)
        if wanted & _terms(line) and _numbers(rule) <= _numbers(line)
    )
    likeness, line = max(lines, default=(0, ""))
    return line if likeness > 0.25 else ""


def _reached(host: Snapshot, paths: list[str]) -> list[str]:
    found = [path for path in paths if path in host[Site].files]
    for path in found:
        found += sorted(
            {*_PATH.findall(host[Site].files[path])} & host[Site].files.keys() - {*found}
        )
    return found


def _key(dotted: str) -> str:
    return rf"""\b{re.escape(dotted.rpartition(".")[2])}["']?\s*:"""


def _keys(item: Any, prefix: str = "") -> Iterator[str]:
    for key, value in item.items() if isinstance(item, dict) else ():
        yield from list(_keys(value, f"{prefix}{key}.")) or [f"{prefix}{key}"]


def _stems(text: str) -> set[str]:
    return {word.lower()[:5] for word in _WORD.findall(text) if len(word) > 3} - _COMMON


def _terms(rule: str) -> set[str]:
    return set(re.findall(r"[\w./:]{2,}", rule.lower()))


def _numbers(rule: str) -> set[str]:
    """Its ports, which a script spells as the kernel does."""
    return set(re.findall(r"\d+", " ".join(re.findall(r"ports? [{ ]*([\d:, -]+)", rule))))
