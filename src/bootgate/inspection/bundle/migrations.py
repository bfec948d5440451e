"""Bring a bundle that an earlier release stored to today's form."""

import contextlib
import json
import re
from typing import Any

from bootgate.core.failure import Failure, Wanted
from bootgate.inspection.subject import pairs

_MOVED = {"/firewall-after/": "/later/firewall/", "/processes-after.txt": "/later/processes.txt"}
_OBSERVED: dict[str, Wanted] = {"ran-twice": "one-copy", "feature": "features"}
# The first that fits counts.
_SENTENCES: dict[Wanted, str] = {
    "pod-starts": r"cannot start: |is not running: dial unix|its container does not answer",
    "logs": r"the (previous )?logs? of \S+ on |/log got \d",
    "pod-stays": r"keeps its (running )?containers|starts again|never stopped or restarted",
    "unit-stays": r"has restarted by itself",
    "unit-runs": r"\.\w+ on \S+ (has failed|was never started)|has finished booting",
    "denial": r" is denied .*it answered",
    "files": r"its volumes failed| has its volumes|the container .* (reads|has no /|can .* /)",
    "rights": r"the container .* (can|cannot) ",
    "traffic": r" (reaches|resolves) |dial (tcp|udp)| has (had )?(traffic|DNS)",
    "pod-goes": r"is gone from the API|no running container and",
}
_POD = r"(?<![\w-])[a-z][a-z0-9.-]*-[0-9a-f]{4}\d\d(?![\w])"
_UNIT = r"([\w@.-]+\.(?:service|socket|mount|timer|path))(?= on | was restarted)"
_SEEN = r"(?s)(?:last saw|cannot start|got \d+): (.*?)(?:\nstopped |\n  at |$)"


def upgrade(files: dict[str, str]) -> dict[str, str]:
    upgraded = {}
    for path, text in files.items():
        # A damaged file is for diagnosis to report.
        with contextlib.suppress(ValueError, LookupError, TypeError, RecursionError):
            path, text = _upgrade(path, text)
        upgraded[path] = text
    return upgraded


def _upgrade(path: str, text: str) -> tuple[str, str]:
    folder, _, name = path.rpartition("/")
    of_a_node = folder.count("/") == 1
    if path == "probes.json":
        probes = json.loads(text)
        for outcome in probes["policy"]:
            outcome.setdefault("answered", outcome["error"] == "it answered")
        return path, json.dumps(probes, indent=1)
    if of_a_node and name == "mounts.txt":
        # The old table did not say which mounts are shared.
        rows = (line.split() for line in text.splitlines())
        lines = (f"0 0 0:0 / {r[1]} {r[3]} shared:0 - {r[2]} {r[0]} {r[3]}\n" for r in rows)
        return f"{folder}/mountinfo.txt", "".join(lines)
    if of_a_node and name == "versions.txt":
        answers = {
            n: (any(c.isdigit() for c in said) and ": " not in said, said)
            for n, said in pairs(text).items()
        }
        return f"{folder}/programs.json", json.dumps(answers)
    for old, new in _MOVED.items():
        path = path.replace(old, new)
    return path, text


def with_facts(about: Any) -> Any:
    """A description of 0.1.0's holds its failure only as a sentence."""
    if not isinstance(about, dict) or "failed" in about or not about.get("failure"):
        return about
    try:
        return about | {"failed": _facts(about)}
    except (LookupError, TypeError):
        # Validation says what is wrong with it.
        return about


def _facts(about: dict[str, Any]) -> Failure:
    text = about["failure"]
    if seen := about.get("observed"):
        wanted = _OBSERVED.get(seen["kind"], seen["kind"])
        pods = (seen["subject"],) * (wanted == "one-copy")
        return Failure(wanted, (seen["node"],), pods, seen=seen["detail"])
    if match := re.search(r"two copies of (\S+) on (\S+) ran at once: (.*)", text):
        return Failure("one-copy", (match[2],), (match[1],), seen=match[3])
    if match := re.search(r"(?s)preflight refuses (\S+):\n(.+)", text):
        return Failure("preflight", (match[1],), seen=match[2])

    def first(pattern: str) -> str:
        return next(iter(re.findall(pattern, text)), "")

    names = (node["name"] for node in about["nodes"])
    return Failure(
        wanted=next((kind for kind, words in _SENTENCES.items() if re.search(words, text)), None),
        nodes=tuple(name for name in names if first(rf"{re.escape(name)}(?![\w-])")),
        pods=tuple(dict.fromkeys(re.findall(_POD, text))),
        units=tuple(dict.fromkeys(re.findall(_UNIT, text))),
        port=int(first(r"[\d\]]:(\d{2,5})\b(?![:.]\d)") or 0),
        status=int(first(r" got (\d{3}): ") or 0),
        seen=first(_SEEN),
    )
