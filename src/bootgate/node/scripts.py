"""Which of a node's scripts a command or another script calls, and with what variables."""

import re
from collections.abc import Callable, Iterable

from bootgate.core.process import Result

_ON_EVERY_PATH = ("/usr/local/sbin", "/usr/local/bin")
# As in PATH= or after cd. Reading what is under /proc or /dev could block.
_FOLDER = re.compile(r"(?<![\w.])/(?:etc|opt|root|home|srv|usr)\b(?:/[\w./@+-]*\w)?")
# After a slash too, if only a dot, a variable or a substitution comes before that.
_NAME = re.compile(r"""(?:(?<![\w.@+/-])|(?<=[.)}"]/)|\$\w+/)([\w@+][\w.@+-]*)(?![\w.@+/-])""")
# To the end of a command that hands a file to a shell, for which any text will do.
_HANDED = re.compile(r"(?<![^\s;&|(/=])(?:\.|source|(?:ba|da)?sh|python3?)[ \t]+(?!-c)[^;&|\n]*")
# A shell also runs a program that has no #! line.
IS_SCRIPT = """is_script() {
    [ -f "$1" ] && case $(head -c 4 "$1" | tr -d '\\0')$1 in
        '#!'* | *.sh | *.py) true ;;
        ?ELF*) false ;;
        *) [ -x "$1" ] ;;
    esac
}
"""
_FIND = f"""{IS_SCRIPT}read -r names; read -r handed
for folder; do for file in "$folder"/*; do
    case " $handed " in *" ${{file##*/}} "*) grep -qsI . "$file" && echo "$file" ;; esac
    case " $names " in *" ${{file##*/}} "*) is_script "$file" && echo "$file" ;; esac
done; done; true"""
# Of the units that are given, an assignment on each line.
ENVIRONMENT = """systemctl show --value --property=Environment -- "$@" | tr ' ' '\\n'
for file in $(systemctl show --value --property=EnvironmentFiles -- "$@" | grep -o '^/[^ ]*'); do
    cat "$file" 2>&-; echo
done"""


def called_by_name(run: Callable[..., Result], text: str, places: Iterable[str] = ()) -> set[str]:
    """Those in a folder that the text names, or beside the scripts at `places`."""
    beside = (path.rpartition("/")[0] for path in places)
    folders = {*_ON_EVERY_PATH, *_FOLDER.findall(" ".join((text, *beside)))}
    names = " ".join(_names(text))
    handed = " ".join(_names(handing(text)))
    return {*run(_FIND, *folders, stdin=f"{names}\n{handed}\n".encode()).stdout.splitlines()}


def handing(text: str) -> str:
    """The commands in it that source a file, or hand one to a shell."""
    return "\n".join(_HANDED.findall(text))


def named_in(text: str, scripts: Iterable[str]) -> list[str]:
    names = _names(text)
    return sorted(path for path in scripts if path.rpartition("/")[2] in names)


def _names(text: str) -> set[str]:
    return {*_NAME.findall(text)}
