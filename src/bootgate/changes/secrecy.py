"""Which of an image's files a report may quote."""

import fnmatch
import re
from functools import cached_property

from bootgate.changes.tree import Entry, Tree, folders_above
from bootgate.core.redact import environment

# Images do leave these open to all, and nothing in them would tell a pattern that it is a secret.
_SECRET_FILE = re.compile(
    r"(?i)shadow-?$|/\.(ssh|gnupg|aws|docker)/|netrc$|pgpass$|[._-]key$|/private/|/secrets?/"
    r"|(token|secret|passw(or)?d|credential|\.key)[^/]*$"
)
_UNIT = re.compile(r"/systemd/.*\.(service|socket|mount|swap|conf)$")
_NAMED = re.compile(r"(?:EnvironmentFile[ \t]*=[ \t-]*|--env-file[= ])\"?(/[^\s\"]*)")


class Secrecy:
    def __init__(self, tree: Tree) -> None:
        self._tree = tree

    def is_open(self, path: str) -> bool:
        """Whether every user of the node may read it, or could if it were there."""
        entries = (self._tree.entries.get(each) for each in (path, *folders_above(path)))
        return all(_admits_all(entry) for entry in entries if entry)

    def is_environment(self, path: str) -> bool:
        """Whether a unit reads its variables from it, or a link with such a name leads to it."""
        paths, patterns = self._environment_files
        return path in paths or bool(patterns.match(path))

    @cached_property
    def _environment_files(self) -> tuple[set[str], re.Pattern[str]]:
        tree = self._tree
        units = (tree.text(tree.resolve(path)) for path in tree.entries if _UNIT.search(path))
        # A specifier, such as a template's %i, may stand for anything.
        named = {re.sub(r"%\w", "*", each) for unit in units for each in _NAMED.findall(unit or "")}
        named = set(map(tree.resolve, named)) | named
        globs = [fnmatch.translate(each) for each in named if re.search(r"[*?[]", each)]
        patterns = re.compile("|".join([*globs, "$"]))
        links = (path for path, entry in tree.entries.items() if entry.kind == "link")
        linked = (path for path in links if environment.is_file(path, "") or patterns.match(path))
        return named | set(map(tree.resolve, linked)), patterns


def has_a_secrets_name(path: str) -> bool:
    return path != "/etc/passwd" and bool(_SECRET_FILE.search(path))


def _admits_all(entry: Entry) -> bool:
    # The group's bits, or an access control list, can shut out some whom the others' bits admit.
    needed = {"directory": 0o011, "file": 0o044}.get(entry.kind, 0)
    listed = any(name == "system.posix_acl_access" for name, _ in entry.attributes)
    return entry.mode & needed == needed and not listed
