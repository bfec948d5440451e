"""How likely a changed file is to matter to a node, and which changed files belong together."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence

from bootgate.report.finding import Finding

# containerd's images and snapshots, which only work as a whole.
IMAGE_STORE = "/var/lib/containerd"
HIGHEST = 5
_NOISE = {
    "logs": r"/var/log/.",
    "temporary files": r"(/var)?/tmp/.|/run/.",
    "caches": r"/var/cache/.|.*/(__pycache__|\.cache)(/|$)|/etc/ld\.so\.cache$"
    r"|/var/lib/(apt|dnf|yum|tdnf)/.|/var/lib/systemd/(catalog|random-seed|timers)",
    "package database": r"/var/lib/(dpkg|rpm|ucf)/.|/usr/lib/sysimage/.|(/usr)?/lib/apk/db/."
    r"|/var/lib/systemd/deb-systemd-",
    "backups": r"/var/backups/.|/etc/(passwd|group|g?shadow|sub[ug]id)-$|.*/\.\w+_history$",
}
_STAMP = re.compile(
    r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d+)?)?)?"
    r"|([A-Z][a-z]{2},? +){1,2}\d\d? ([A-Z][a-z]{2} \d{4} )?\d\d:\d\d:\d\d( [A-Z]+ \d{4})?"
)
# The first that matches gives the level.
_LEVELS = [
    (level, re.compile(pattern))
    for level, pattern in (
        (0, r"/share/(doc|man|info|locale|i18n|zoneinfo|lintian|licenses|[a-z-]*completions?)/"),
        # What bootgate notes in a disk about how it built it.
        (0, r"^/etc/bootgate/labels\.json$"),
        (5, r"kube|containerd|\bcri(-?o|ctl)?\b|\bc?runc?$|\bcni\b|^/kind/|^\("),
        (4, r"^/etc/systemd/|sysctl|modules-load|modprobe|[np]f?6?tables|firewall|\bufw\b"),
        (4, r"^/etc/(fstab|resolv|hosts|machine-id|nsswitch|environment|ld\.so|rc\.local)"),
        (3, r"/(systemd|udev|tmpfiles\.d|selinux|apparmor[.d]*|netplan|network|cloud)/|/cron"),
        (2, r"^/(etc|boot|opt|usr/local)/|/s?bin/|\.so(\.[\d.]+)?$|/lib/modules/"),
    )
]
_TELLING = re.compile(
    r"kube|containerd|\bcni\b|iptables|\bnft\b|sysctl|mount\b|systemctl|/var/log|\bip (r|l|a)",
    re.IGNORECASE,
)
_NAMED = re.compile(
    r"/[\w.@+/-]+|(?<![\w.@-])[\w.@-]{1,255}\.(?:service|timer|socket|mount|path)\b"
)
# A file that names more changed files than this is a list of them, not their user.
_MOST_NAMED = 8


def noise(path: str, old: str | None, new: str | None) -> str:
    """What kind of noise a change of content is; empty if it is none."""
    for kind, pattern in _NOISE.items():
        if re.match(pattern, path):
            return kind
    stamped = old and new and _STAMP.search(new) and _STAMP.sub("", old) == _STAMP.sub("", new)
    return "time stamps" if stamped else ""


def level(path: str, changed_text: str = "") -> int:
    by_path = next((level for level, pattern in _LEVELS if pattern.search(path)), 1)
    return min(HIGHEST, by_path + bool(by_path and _TELLING.search(changed_text)))


def blame(path: str, lines: Sequence[str], findings: Sequence[Finding]) -> int:
    """How directly the causes that diagnosis found point at a change."""
    causes = [each for each in findings if not each.consequence_of]
    said = " ".join(" ".join((each.summary, each.fix, *each.evidence)) for each in causes)
    if not said:
        return 0
    # Words such as disabled_plugins or SystemdCgroup, not plain English.
    words = set(re.findall(r"--\w[\w-]*|\w+", " ".join(lines)))
    keys = filter(re.compile(r"[a-z]_[a-z]|[a-z][A-Z]|^--\w+-").search, words)
    named = "/" in path and re.search(rf"{re.escape(path)}(?![\w/-]|\.\w)", said)
    quoted = f'"{posixpath.basename(path)}"' in said
    return 2 * bool(named or quoted) + any(key in said for key in keys)


def linked(texts: Mapping[str, str]) -> list[list[str]]:
    """Sets of files that name each other, such as a unit, its timer and the script that it runs.

    `texts` has each changed file's changed lines, or its link's target.
    """
    by_name: dict[str, set[str]] = defaultdict(set)
    for path in texts:
        folder, name = posixpath.split(path)
        for key in (path, folder, posixpath.dirname(folder), name):
            by_name[key].add(path)
    sets = {path: [path] for path in texts}
    for path, text in texts.items():
        names = [name.rstrip(".@+/-") or "/" for name in _NAMED.findall(text)]
        if path.endswith((".timer", ".socket", ".path")):
            names.append(f"{posixpath.basename(path).rpartition('.')[0]}.service")
        # A folder stands for its files only if it is the file's own, and not /etc or /var/log.
        named = [
            by_name.get(name, set()) for name in names if name in texts or name.count("/") != 1
        ]
        others = {other for some in named if len(some) <= _MOST_NAMED for other in some}
        for other in sorted(others) if len(others) <= _MOST_NAMED else ():
            if sets[other] is not sets[path]:
                smaller, larger = sorted((sets[other], sets[path]), key=len)
                larger += smaller
                sets.update(dict.fromkeys(smaller, larger))
    return [sorted(each) for each in {id(each): each for each in sets.values()}.values()]
