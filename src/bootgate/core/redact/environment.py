"""The values of environment variables, which are hidden whatever their names."""

import re
from collections.abc import Iterator

from bootgate.core.redact.names import Span

_PATH = re.compile(r"(^|[/._-])env(s|rc|vars|ironment)?(\.d/[^/]*|[.-][\w.-]{1,30})?$")
# These folders hold other files too, such as a firewall's rules.
_FOLDER = re.compile(r"/etc/(default|sysconfig|conf\.d)/")
_ANY_ASSIGNMENT = re.compile(r"^[ \t#]*(export[ \t]+)?\w+[ \t]*=", re.MULTILINE)
# They have the form of an environment file, and only describe the system.
_DESCRIPTION = re.compile(r"(^|/)(os|lsb)-release$|/boot/config-[^/]*$")
_VARIABLE = r"(?:export[ \t]+)?[A-Z_][A-Z0-9_]*=(?!=)"
_ASSIGNMENT = re.compile(rf"^[ \t]*{_VARIABLE}", re.MULTILINE)
_OTHER_LINE = re.compile(rf"^(?<!\\\n)[ \t]*(?!{_VARIABLE})[^\s#;]", re.MULTILINE)
_QUOTED = r"\"(?:\\[\s\S]|[^\"\\])*\"?|'[^']*'?"
_ENTRY = re.compile(
    rf"[ \t]*(?:[#;]+[ \t]*)?(?:export[ \t]+)?(?P<name>[A-Za-z_][\w.-]*)[ \t]*=(?!=*\r?$)[ \t]*"
    rf"(?P<value>(?:{_QUOTED})?(?:\\\r?\n|.)*)"
    r"|[ \t]*(?:[#;].*|(?:export[ \t]+)?[A-Z_]+=\r?$)|(?P<other>.+)",
    re.MULTILINE,
)
# systemd passes over comments between continued lines.
_DIRECTIVE = re.compile(
    r"(?:Environment[ \t]*=|\bENV )[ \t]*(?=[\"']?\w+=|\\)((?:\\\r?\n(?:[ \t]*[#;].*\n)*|.)*)"
)
# Units are shipped with options that are commented out, such as #Environment="MODE=debug".
_EXAMPLE = re.compile(r'#Environment="\w+=[a-z]{1,10}"')
_WORD = re.compile(rf"(?:{_QUOTED}|\\.|[^\s\"'\\])+")
_NAME = re.compile(r"[\"']?(\w+)=")
# These become the kubelet's command line, whose flags diagnosis needs.
_KUBELET = re.compile(r"KUBELET_(\w+_)?ARGS")
_FLAG = re.compile(r"(?P<flag>--[a-z][a-z0-9-]*(?![^=\s\"'\\])=?)?(?P<value>[^\s\"'\\]*)")
# A switch, or a small number with its unit.
PLAIN = re.compile(r"(?i)|true|false|null|~|-?\d{1,5}(\.\d+)?([kmgt]i?|%)?|(\d{1,4}(ms|[hms]))+")
_HARMLESS_FLAG = re.compile(
    r"--(cgroup-\w+|cluster-(dns|domain)|container-runtime|eviction-[a-z-]+|feature-gates|iface"
    r"|(kube|system)-reserved|\w+-manager-policy|hostname-override|network-plugin|cloud-provider"
    r"|authorization-mode|pod-infra-container-image|allowed-unsafe-sysctls|tls-min-version"
    r"|controllers)=.*"
    # A place, for a flag that takes one.
    r"|--[a-z-]*(conf(ig)?|dir|file|path|address|cidr|ip|ip-range|urls|cgroups|endpoint|servers)"
    r"=((unix://)?/[\w./-]*|(https?://|localhost|[\da-f.:/,\[\]])+(?<=\d))"
)
_FLANNEL = re.compile(r"FLANNEL_((IPV6_)?(NETWORK|SUBNET)|MTU|IPMASQ)")


def is_file(path: str, content: str) -> bool:
    if _DESCRIPTION.search(path):
        return False
    if _FOLDER.search(path) and (not content or _ANY_ASSIGNMENT.search(content)):
        return True
    only_variables = _ASSIGNMENT.search(content) and not _OTHER_LINE.search(content)
    return bool(_PATH.search(path) or only_variables)


def is_harmless_flag(flag: str, value: str) -> bool:
    return bool(PLAIN.fullmatch(value) or _HARMLESS_FLAG.fullmatch(f"{flag}={value}"))


def in_file(content: str) -> Iterator[Span]:
    """All but the comments and the names."""
    for entry in _ENTRY.finditer(content):
        if entry["name"]:
            yield from _value(content, entry["name"], *entry.span("value"))
        elif entry["other"]:
            yield entry.span("other")


def in_units(content: str) -> Iterator[Span]:
    """After a unit's Environment=, or an image's ENV."""
    for directive in _DIRECTIVE.finditer(content):
        if _EXAMPLE.fullmatch(content, directive.start() - 1, directive.end()):
            continue
        for word in _WORD.finditer(content, *directive.span(1)):
            name = _NAME.match(content, *word.span())
            end = word.end() - (word[0][0] in "\"'" and word[0][0] == word[0][-1])
            yield from _value(content, name[1], name.end(), end) if name else [word.span()]


def _value(content: str, name: str, start: int, end: int) -> Iterator[Span]:
    if _KUBELET.fullmatch(name):
        flag = ""
        for word in _FLAG.finditer(content, start, end):
            flag = (word["flag"] or flag).rstrip("=")
            if word["value"]:
                yield from [word.span("value")] * (not is_harmless_flag(flag, word["value"]))
                flag = ""
    elif not _FLANNEL.fullmatch(name) and content[start:end].strip("\"' \r"):
        yield start, end
