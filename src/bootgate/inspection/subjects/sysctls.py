"""The kernel's settings: as they are, in a new network namespace, and as files set them."""

import re
import shlex
from functools import cached_property
from typing import NamedTuple

from bootgate.inspection.subject import Reading, Subject, pairs
from bootgate.inspection.subjects.files import Files

# Those that pod traffic depends on, for each link too.
_TRAFFIC = r"""
cd /proc/sys && grep -s . net/ipv4/ip_forward net/ipv4/ip_local_port_range net/bridge/* \
    net/ipv4/conf/*/forwarding net/ipv4/conf/*/rp_filter net/ipv4/conf/*/proxy_arp \
    net/ipv4/conf/*/arp_ignore net/ipv4/ip_default_ttl net/netfilter/nf_conntrack_count \
    net/ipv6/conf/all/forwarding net/ipv6/conf/*/disable_ipv6 net/netfilter/nf_conntrack_max; true
"""
# Only root may read the ones that are keys, and reading some of its others sets work off.
_READ = """cd /proc/sys
find {} -name binfmt_misc -prune -o -type f -perm -004 -exec grep -sH '' {{}} +; true"""
NETWORK, _ALL = _READ.format("net"), _READ.format("net fs kernel user vm")
_FRESH = f"unshare --net sh -c {shlex.quote(NETWORK)}"
# Counters and keys.
_LEFT_OUT = re.compile(r"(_count(?<!map_count)|_key|_secret)$")
OF_A_LINK = re.compile(r"\.(conf|neigh)\.(?!all\.|default\.)")


class Line(NamedTuple):
    value: str
    # `path:line: text`
    place: str


def parse(text: str) -> dict[str, str]:
    """Of the kernel's, without those of single links, which come and go."""
    return {name: value for name, value in _values(text, ":").items() if not OF_A_LINK.search(name)}


def _values(text: str, separator: str) -> dict[str, str]:
    found = {}
    for key, value in pairs(text, separator).items():
        name, words = key.strip().removeprefix("-").replace("/", "."), value.split()
        if re.fullmatch(r"[\w.*-]+", name) and words and not _LEFT_OUT.search(name):
            # Such as a core_pattern that pipes to a program: its arguments are free text.
            found[name] = words[0] if words[0].startswith("|") else " ".join(words)
    return found


class Sysctls(Subject):
    # Those of pod traffic. By path, since a link's name may hold a dot; the others by dotted name.
    live = Reading("sysctls.txt", _TRAFFIC, lambda text: pairs(text, ":"), before_boot=True)
    every = Reading("sysctls-all.txt", _ALL, parse, 1024, on_request=True)
    # What this kernel gives a new network namespace.
    fresh = Reading("sysctls-fresh.txt", _FRESH, parse, on_request=True)
    NEEDS = (Files,)

    @cached_property
    def configured(self) -> dict[str, Line]:
        """The line that has the last word on each at boot, in the order of those lines."""
        found: dict[str, Line] = {}
        for path in self.node[Files].applied("sysctl.d"):
            for number, line in enumerate(self.node[Files].files[path].splitlines(), 1):
                for name, value in _values(line, "=").items():
                    found.pop(name, None)
                    found[name] = Line(value, f"{path}:{number}: {line.strip()}")
        return found
