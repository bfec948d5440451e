"""The image's own units, scheduled jobs and scripts, as far as they act on the node."""

import re

from bootgate.inspection import withheld
from bootgate.inspection.subject import (
    Folder,
    Subject,
    Target,
)
from bootgate.inspection.subjects import files, units
from bootgate.node import scripts

# The files of the units in "$@", and the scripts and rule files that they lead to.
_FILES = r"""
files="$* $(ls -d /etc/systemd/system/*.timer /etc/crontab /etc/cron.*/* /etc/tmpfiles.d/* \
    /etc/rc.local /etc/nftables.conf /etc/iptables/rules.v? /etc/sysconfig/ip*tables 2>/dev/null)"
for depth in 1 2; do
    files="$files $(grep -hsv '^ *#' $files /dev/null |
        grep -o -E '/(etc|opt|root|home|srv|usr/local|usr/s?bin|usr/libexec)/[A-Za-z0-9_./@+-]+' |
        sort -u | while read -r file; do
            [ -f "$file" ] || continue
            case $file in
                /opt/bootgate/*) continue ;;
                /usr/bin/* | /usr/sbin/*) [ $depth = 1 ] || continue ;;
                *.nft | *.rules | *.v[46] | *nftables*) echo "$file"; continue ;;
            esac
            is_script "$file" || grep -qsF "sh $file" $files || continue
            echo "$file"
        done)"
done
for file in $(printf '%s\n' $files | sort -u | head -n 200); do
    [ -f "$file" ] && heading "$file" && head -c 65536 "$file"
done; true
"""
_COMMENT = re.compile(r"(?m)^\s*#.*")
_OF_THE_SYSTEM = re.compile(r"/usr/s?bin/|/opt/bootgate/")
_ACTS = re.compile(
    r"(^|[^a-z_-])(ip6?tables[a-z-]*|nft|ufw|firewall-cmd|sysctl|u?mount|swapon|modprobe|rmmod|ip"
    r"|tc|ethtool|conntrack|rm|mv|find|truncate|chmod|chown|chattr|setfacl|ln"
    r"|systemctl|p?kill|killall|crictl|ctr)\s"
    r"|/proc/sys/|/var/(log|lib/(kubelet|cni|containerd))|/(etc|opt)/cni|^[qQdDerR]!? +/"
    r"|(^|\s)(drop|reject|DROP|REJECT|flush|table|chain)([\s;]|$)"
    r"|^(On[A-Z][A-Za-z]*|Unit|What|Where|Options)="
)


def _read(target: Target) -> dict[str, str]:
    paths = []
    for name, unit in units.every(target).items():
        own = f"{unit.get('FragmentPath', '')} {unit.get('DropInPaths', '')}"
        tied = re.search(
            r"\.timer|kubelet|containerd",
            f"{name} {unit.get('TriggeredBy')} {unit.get('RequiredBy')}",
        )
        matters = (
            "/etc/" in own or tied or unit["Result"] != "success" if "Result" in unit else False
        )
        if matters or (unit["SubState"] == "running" and not re.match("systemd-|dbus", name)):
            paths += [path for path in own.split() if not path.endswith("/zz-bootgate.conf")]
    by_name: set[str] = set()
    # The units and tables, the scripts that they call by name, and those that these call.
    for _ in range(3):
        found = target.files(scripts.IS_SCRIPT + _FILES, *paths, *by_name, kilobytes=2048)
        code = _COMMENT.sub("", "\n".join(found.values()))
        more = scripts.called_by_name(target.run, code, found)
        by_name |= {path for path in more if not _OF_THE_SYSTEM.match(path)}
        if by_name <= {*found}:
            break
    called = {*found} - {*paths}
    readable = files.public(target, list(found))
    return {
        path: "\n".join(
            _acting(line, called, by_name)
            for line in withheld.file(path, text, public=path in readable).split("\n")
        )
        for path, text in found.items()
    }


def _acting(line: str, called: set[str], by_name: set[str]) -> str:
    """The whole line if it acts. Otherwise only the program and the scripts that it starts."""
    if re.match(r"\s*#|Environment", line):
        return ""
    if _ACTS.search(line):
        return line
    started = re.match(r"Exec\w*=\S*( +/\S+)?", line)
    kept = started[0] if started else ""
    others = {path for path in called if path in line} | {*scripts.named_in(line, by_name)}
    return " ".join((kept, *sorted(path for path in others if path not in kept))).strip()


class Site(Subject):
    # They may hold any secret, so only the lines that act are kept, in their places.
    files = Folder("site", _read, costly=True)
