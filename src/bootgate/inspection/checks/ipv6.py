"""What an image's sysctl files do to IPv6, where the cluster needs it."""

import re
from collections.abc import Iterator

from bootgate.inspection.checks.node import Problem, Subject

# Every file that systemd applies at boot, in its order, each after a comment with its path.
_APPLIED = "PATH=/usr/lib/systemd:/lib/systemd:$PATH systemd-sysctl --cat-config"
_SETTING = re.compile(r"\s*-?net[./]ipv6[./]conf[./](\S+)[./](forwarding|disable_ipv6)\s*=\s*(\d)")


def ipv6(subject: Subject) -> Iterator[Problem]:
    """An engine or a CNI's plugin may turn these on, until the files are next applied."""
    if "ipv6" not in subject.cluster.profile.families:
        return
    places = switched_off(subject.host.run(_APPLIED).stdout)
    if place := places.get("disable_ipv6"):
        yield subject.problem("ipv6-disabled", f"IPv6 is turned off by {place}")
    if place := places.get("forwarding"):
        summary = f"IPv6 forwarding, which pod traffic needs, is turned off by {place}"
        yield subject.problem("forwarding-off", summary)


def switched_off(applied: str) -> dict[str, str]:
    """By setting, the line that leaves it in the way of IPv6, with its file."""
    places, file = {}, ""
    for line in applied.splitlines():
        if heading := re.fullmatch(r"# (/\S+\.conf)( -> .*)?", line):
            file = heading[1]
        elif found := _SETTING.match(line):
            link, name, value = found.groups()
            # Only `all` decides on forwarding; a CNI's new links take `default` for the other.
            wide = link in ("all", "*") or (link, name) == ("default", "disable_ipv6")
            harmful = (value == "0") == (name == "forwarding")
            if wide and harmful:
                places[name] = f"`{line.strip()}` in {file}"
            elif wide:
                places.pop(name, None)
    return places
