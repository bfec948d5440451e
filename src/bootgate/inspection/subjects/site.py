"""The image's own units, scheduled jobs and scripts, as far as they act on the node."""

import re

from bootgate.inspection import withheld
from bootgate.inspection.subject import (
    Folder,
    Subject,
    Target,
)
from bootgate.inspection.subjects import files, units

# The files of the units in "$@", and the scripts and rule files that they lead to.
_FILES = r"""
marker=$1; shift
files="$* $(ls -d /etc/systemd/system/*.timer /etc/crontab /etc/cron.*/* /etc/tmpfiles.d/* \
    /etc/rc.local /etc/nftables.conf /etc/iptables/rules.v? /etc/sysconfig/ip*tables 2>/dev/null)"
for depth in 1 2; do
    files="$files $(grep -hsv '^ *#' $files /dev/null |
        grep -o -E '/(etc|opt|root|srv|usr/local|usr/s?bin|usr/libexec)/[A-Za-z0-9_./@+-]+' |
        sort -u | while read -r file; do
            [ -f "$file" ] || continue
            case $file in
                /opt/bootgate/*) continue ;;
                /usr/bin/* | /usr/sbin/*) [ $depth = 1 ] || continue ;;
                *.nft | *.rules | *.v[46] | *nftables*) echo "$file"; continue ;;
            esac
            [ "$(head -c 2 "$file")" = '#!' ] || grep -qsF "sh $file" $files || continue
            echo "$file"
        done)"
done
for file in $(printf '%s\n' $files | sort -u | head -n 200); do
    [ -f "$file" ] && printf '\n%s %s\n' "$marker" "$file" && head -c 65536 "$file"
done; true
"""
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
    found = target.files(_FILES, *paths, kilobytes=2048)
    readable = files.public(target, list(found))
    return {
        path: "\n".join(
            map(_acting, withheld.file(path, text, public=path in readable).split("\n"))
        )
        for path, text in found.items()
    }


def _acting(line: str) -> str:
    if re.match(r"\s*#|Environment", line):
        return ""
    started = re.match(r"Exec\w*=\S*( +/\S+)?", line)
    return line if _ACTS.search(line) else started[0] if started else ""


class Site(Subject):
    # They may hold any secret, so only the lines that act are kept, in their places.
    files = Folder("site", _read, costly=True)
