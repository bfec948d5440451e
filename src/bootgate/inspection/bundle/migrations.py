"""Bring the files of a bundle that an earlier release stored to today's form."""

import contextlib
import json

from bootgate.inspection.subject import pairs

_MOVED = {"/firewall-after/": "/later/firewall/", "/processes-after.txt": "/later/processes.txt"}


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
