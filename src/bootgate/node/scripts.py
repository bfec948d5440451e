"""Which of a node's scripts a command or another script calls, by its path or by its name alone."""

import re
from collections.abc import Callable, Iterable

from bootgate.core.process import Result

_ON_EVERY_PATH = ("/usr/local/sbin", "/usr/local/bin")
# As in PATH= or after cd. Reading what is under /proc or /dev could block.
_FOLDER = re.compile(r"(?<![\w.])/(?:etc|opt|root|home|srv|usr)\b(?:/[\w./@+-]*\w)?")
# After a slash too, if only a dot, a variable or a substitution comes before that.
_NAME = re.compile(r"""(?:(?<![\w.@+/-])|(?<=[.)}"]/)|\$\w+/)([\w@+][\w.@+-]*)(?![\w.@+/-])""")
_FIND = """read -r names
for folder; do for file in "$folder"/*; do
    case " $names " in *" ${file##*/} "*)
        [ -f "$file" ] && [ "$(head -c 2 "$file")" = '#!' ] && echo "$file" ;;
    esac
done; done; true"""


def called_by_name(run: Callable[..., Result], text: str, places: Iterable[str] = ()) -> set[str]:
    """Those in a folder that the text names, or beside the scripts at `places`."""
    beside = (path.rpartition("/")[0] for path in places)
    folders = {*_ON_EVERY_PATH, *_FOLDER.findall(" ".join((text, *beside)))}
    names = " ".join({*_NAME.findall(text)})
    return {*run(_FIND, *folders, stdin=f"{names}\n".encode()).stdout.splitlines()}


def named_in(text: str, scripts: Iterable[str]) -> list[str]:
    names = {*_NAME.findall(text)}
    return sorted(path for path in scripts if path.rpartition("/")[2] in names)
