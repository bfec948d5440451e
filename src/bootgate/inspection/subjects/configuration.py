"""The files that the boot and the image's own services go by.

A file counts only if something on the node reads it, so the settings of a package that nothing
starts are left out. Comments and layout never count.
"""

import re
import stat
from collections.abc import Iterator
from fnmatch import fnmatchcase
from functools import cached_property

from bootgate.inspection.behaviour import secrecy, survey
from bootgate.inspection.subject import (
    Reading,
    Subject,
    Target,
    as_dict,
    pairs,
)
from bootgate.inspection.subjects import host_share, programs, runtime, services
from bootgate.inspection.subjects.files import MANIFESTS
from bootgate.inspection.subjects.machine import Machine
from bootgate.node import scripts
from bootgate.report.behaviour import Area
from bootgate.report.digest import digest

_CLOUD = "/etc/cloud/"
_OF_THE_SYSTEM = (
    *(
        f"{root}/{pattern}"
        for root in ("/etc", "/usr/local/lib", "/usr/lib")
        for pattern in (
            *("systemd/*.conf", "systemd/*.conf.d/*.conf", "systemd/network"),
            *("systemd/system/*s[cl][oi][pc]e.d/*.conf", "systemd/system/*.slice"),
            *("systemd/system-*generators", "systemd/system-shutdown"),
            *("systemd/system/*.target.d/*.conf", "systemd/system-preset/*.preset"),
            *("tmpfiles.d/*.conf", "modprobe.d/*.conf", "modules-load.d/*.conf"),
            *("udev/rules.d/*.rules", "binfmt.d/*.conf"),
        )
    ),
    *("/etc/fstab", "/etc/crypttab", "/etc/modules", "/etc/environment", "/etc/ld.so.preload"),
    *("/etc/nsswitch.conf", "/etc/gai.conf", "/etc/hosts.allow", "/etc/hosts.deny"),
    *("/etc/login.defs", "/etc/security/*.conf", "/etc/security/limits.d/*.conf"),
    *("/etc/pam.d/common-*", "/etc/pam.d/*-auth", "/etc/pam.d/su*", "/etc/pam.d/sshd"),
    *("/etc/pam.d/login", "/etc/polkit-1/rules.d", "/etc/doas.conf", "/etc/selinux/config"),
    # Login prompts, of which a container has none.
    *(
        f"/etc/systemd/system/{name}.service.d/*.conf"
        for name in ("*getty*", "rescue", "emergency")
    ),
    *("/etc/iptables", "/etc/netplan", "/etc/network/interfaces"),
    # A machine boots by these, though a container does not.
    *(
        f"{_CLOUD}*.cfg",
        f"{_CLOUD}cloud.cfg.d/*.cfg",
        "/var/lib/cloud/scripts",
        "/etc/waagent.conf",
    ),
    *("/etc/default/grub", "/etc/default/grub.d/*.cfg", "/etc/kernel/cmdline"),
    *("/usr/local/share/ca-certificates", "/etc/pki/ca-trust/source/anchors"),
    *("/etc/crictl.yaml", "/etc/containerd/certs.d", "/etc/docker/certs.d", "/etc/cdi"),
    *("/etc/nri", "/etc/kubernetes/manifests", "/var/lib/kubelet/config.json"),
    *("/var/lib/kubelet/seccomp", "/root/.docker/config.json"),
)
# Like those in /usr/lib, these count only if they are not as a package brought them.
_UNLESS_SHIPPED = (
    *("/etc/dbus-1", "/etc/ld.so.conf.d", "/etc/mke2fs.conf", "/etc/nfsmount.conf"),
    *("/opt/cni/bin", "/opt/containerd", "/opt/nri"),
    *("/usr/lib/systemd/system/systemd-*", "/usr/lib/systemd/system/*.target"),
    "/etc/systemd/system/*.target",
    # A script in the place of a program that the daemons call, or ahead of it on their PATH.
    *(
        f"{folder}/{name}"
        for folder in ("/usr/*bin", "/usr/local/*bin")
        for name in (*programs.TOOLS, "runc", "crun", "containerd-shim*", "mount", "umount")
    ),
)
# systemd runs these through units that are its own, or that it makes at each boot.
_BOOT_SCRIPTS = ("/etc/rc.local", "/etc/rc.d/rc.local", "/etc/rc[2-5].d/S*")
_WRITTEN_FOR_PODS = (MANIFESTS, "/var/lib/kubelet/seccomp", "/etc/cdi", "/opt/cni/bin", "/opt/nri")
# By the end of a unit's or a program's name, what it reads that is not named after it.
_ALSO_READ = {
    "cron": ("/etc/crontab", "/etc/anacrontab", "/var/spool/cron"),
    "networking": ("/etc/network", "/etc/dhcp"),
    "apt-daily-upgrade": ("/etc/apt/apt.conf.d", "/etc/apt/preferences*", "/etc/needrestart"),
}
_SET_ASIDE = re.compile(
    r"\.(md|txt|example|sample|dist|bak|orig|old|(dpkg|ucf)-\w+|rpm(new|save)|placeholder)$|~$"
)
# Prose, and what is made anew for each build or each node.
_NO_SETTINGS = re.compile(
    r"(?i:readme|licen[cs]e|changelog)"
    r"|\.keys?$|_key(\.pub)?$|initiatorname|machine-id|host(id|nqn)|seed|cloud-init"
    r"|\.(lock|log|pid)$"
)
_LEFT_OUT = re.compile(
    "|".join(
        (
            r"^/etc/(hosts|hostname|resolv\.conf|mtab|adjtime|os-release|motd|issue|ld\.so\.cache)$",
            # Other areas hold what these come to.
            r"^/etc/containerd/(conf\.d/)?[^/]+\.toml$",
            r"^/etc/(ssh/|sudoers|sysctl|passwd|shadow|group|kubernetes/(\w+\.conf|pki/))",
            r"/manifests/(etcd|kube-(apiserver|controller-manager|scheduler))\.yaml$",
            # The harness's own, and the proxy that kind copies from the host.
            r"bootgate|proxy-default-environment",
        )
    )
)
_PATH = re.compile(r"(?<![\w.$}/])/(?:etc|usr|opt|root|home|srv|s?bin|lib)/[\w.@+/-]*\w")
_THE_SITES = ("/etc/", "/usr/local/", "/opt/", "/root/", "/home/", "/srv/")
# What a script only writes differs from one machine to the next.
_WRITTEN = re.compile(r"""(?:>|\btee(?: -\S+)*|\btouch) ?["']?/[\w.@+/-]+""")
_MAIN_FILE = re.compile(r"(--config(-dir)?|-c)[= ]\S+")
_NOT_ITS_OWN = {"systemd", "systemctl", "bash", "python3", "perl"}
_KEYED = re.compile(r"\[[\w .-]+\]|([A-Za-z][\w.-]{1,50}) ?[ =:] ?(.*)")
_WORD_OR_PATH = re.compile(r"[a-z-]{1,12}( [a-z-]{1,12}){0,2}|(/[a-z][\w.-]*)+")
_MOST_KEYS = 40
# A container node's guard notes the image's choice of iptables, before it suits that to the host.
_LINKS = r"""
link=$(cat /var/lib/bootgate/iptables 2>&- || readlink /etc/alternatives/iptables)
[ -z "$link" ] || echo "/etc/alternatives/iptables=${link##*/}"
grep -hsE '/lib/systemd/system/.+\.(wants|requires)/.' /var/lib/dpkg/info/*.list |
    while read -r link; do [ -L "$link" ] || [ -e "$link" ] || echo "/usr${link#/usr}=removed"; done
"""
# A file with nothing in it still hides a package's of its name, or is a switch.
_EMPTY = r"""
for file in /etc/*.d/* /etc/udev/rules.d/* /etc/systemd/*.d/* /etc/systemd/network/* \
    /etc/systemd/system-*/* /etc/systemd/system/*.target; do
    case $file in /etc/sysctl.d/*) continue ;; esac
    [ ! -f "/usr/lib${file#/etc}" ] || grep -qsvE '^\s*([#;]|$)' "$file" || echo "$file=masked"
done
file=/etc/cloud/cloud-init.disabled; [ ! -e $file ] || echo $file=present
"""
_BUNDLE, _AUTHORITIES = "/etc/ssl/certs/ca-certificates.crt", "/usr/share/ca-certificates/mozilla/*"
_CERTIFICATE = re.compile(r"BEGINCERTIFICATE-----([^-]+)")
# Mozilla's list has well over a hundred.
_FEWEST_AUTHORITIES = 50


def _files(target: Target) -> dict[str, dict[str, object]]:
    """Each with the units that read it."""
    units = services.read(target)
    specs = runtime.whole_config(target).settings.items()
    by_pods = _WRITTEN_FOR_PODS if target.is_canary else ()
    found, more = (
        survey.texts(target, (each + survey.BELOW for each in places if each not in by_pods))
        for places in (
            (*_OF_THE_SYSTEM, *(v for k, v in specs if k.endswith(".base_runtime_spec") and v)),
            (*_UNLESS_SHIPPED, *_BOOT_SCRIPTS),
        )
    )
    # A package brings these whether or not it is used.
    more |= {path: file for path, file in found.items() if path.startswith("/usr/lib/")}
    shipped = survey.shipped(target, more)
    files = {p: (file, list[str]()) for p, file in (found | more).items() if p not in shipped}
    # On a container node, what is younger than this was written by the boot, and not by the build.
    booted = survey.ask(target, "survey", args=[host_share.FOLDER]).get(host_share.FOLDER)
    wanted = {unit: set(_read_by(unit, service)) for unit, service in units.items()}
    code = {unit: _commands(service) for unit, service in units.items()}
    for path, (file, _) in files.items():
        if any(_covers(each, path) for each in _BOOT_SCRIPTS):
            code[path] = _code({path: file})
            wanted[path] = _named_in(code[path])
    # As far as from cron to its table, to the script that that runs, and to the script's helper.
    for _ in range(3):
        by_name = scripts.called_by_name(target.run, "\n".join(code.values()))
        for unit, text in code.items():
            wanted[unit] |= _named_in(" ".join(scripts.named_in(text, by_name)))
        found = survey.texts(target, set().union(*wanted.values()))
        for unit, patterns in wanted.items():
            own = {
                path: file
                for path, file in found.items()
                if any(_covers(each, path) for each in patterns)
                and not (booted and file["modified"] > booted["modified"])
            }
            for path, file in own.items():
                files.setdefault(path, (file, []))[1].append(unit)
            code[unit] = _code(own)
            wanted[unit] = _named_in(code[unit])
        if not any(code.values()):
            break
    recorded = {path for unit in units.values() for path in unit["files"]}
    return {
        path: {**file, "units": readers}
        for path, (file, readers) in files.items()
        if counts(path, file["text"]) and path not in recorded
    }


def counts(path: str, text: str) -> bool:
    if _LEFT_OUT.search(path) or "bootgate/probe" in text:
        return False
    # The kubelet runs a manifest whatever its name ends in.
    if path.startswith(f"{MANIFESTS}/") and "containers" in text:
        return True
    is_read = text.startswith("#!") or path.startswith(_CLOUD)
    return not _SET_ASIDE.search(path) and (is_read or not _NO_SETTINGS.search(path))


def _trust(target: Target) -> dict[str, str]:
    """How the system's CAs differ from their package's, whose own list changes with each update."""
    files = survey.texts(target, (_BUNDLE, _AUTHORITIES))
    held = {path: {*_CERTIFICATE.findall("".join(f["text"].split()))} for path, f in files.items()}
    if (trusted := held.pop(_BUNDLE, None)) is None:
        return {}
    if len(trusted) < _FEWEST_AUTHORITIES:
        return {f"{_BUNDLE}:only": f"{len(trusted)} {digest(_BUNDLE, str(sorted(trusted)))}"}
    usual = set().union(*held.values()) or trusted
    return {
        f"{_BUNDLE}:{how}": f"{len(some)} {digest(_BUNDLE, str(sorted(some)))}"
        for how, some in (("added", trusted - usual), ("left-out", usual - trusted))
        if some
    }


class Configuration(Subject):
    _read = Reading("configuration.json", _files, as_dict)
    _authorities = Reading("authorities.json", _trust, as_dict)
    _links = Reading("package-links.txt", _LINKS, pairs)
    _empty = Reading("empty-files.txt", _EMPTY, pairs)
    _kernel_options = Reading("kernel-command-line.txt", "cat /proc/cmdline", str.split)
    NEEDS = (Machine,)
    IN_BUNDLES = False

    @cached_property
    def area(self) -> Area:
        area = Area(values=self._authorities | self._links | self._empty)
        area.sources = {name: [name.partition(":")[0]] for name in area.values}
        for path, file in self._read.items():
            if values := settings(path, file):
                area.values |= values
                area.sources[f"{path}*"] = [path, *dict.fromkeys(file["units"])]
        if not self.node[Machine].container:
            for key, _, value in (word.partition("=") for word in self._kernel_options):
                if key not in ("BOOT_IMAGE", "initrd", "root"):
                    area.values[f"/proc/cmdline:{key}"] = _shown(key, value or "true")
        return area


def settings(path: str, file: survey.File) -> dict[str, str]:
    """By key where all may read the file and it has plain keys; otherwise one digest of it."""
    lines = survey.lines(file["text"])
    keyed = [_KEYED.fullmatch(line) for line in lines]
    if not any(not each or each[1] for each in keyed):
        return {}
    is_settings = re.search(r"\.(conf|cfg|defs|ini)$", path) and "environment" not in path
    if not (file["public"] and is_settings and all(keyed) and len(lines) <= _MOST_KEYS):
        return {path: digest(path, "\n".join(lines))}
    found: dict[str, list[str]] = {}
    section = ""
    for each in filter(None, keyed):
        if each[1]:
            found.setdefault(f"{path}:{section}{each[1]}", []).append(each[2])
        else:
            section = f"{each[0][1:-1]}."
    return {name: _shown(name, "; ".join(given)) for name, given in found.items()}


def _shown(name: str, value: str) -> str:
    return secrecy.shown(name.replace(":", "."), value, plain=bool(_WORD_OR_PATH.fullmatch(value)))


def _read_by(unit: str, service: services.Service) -> Iterator[str]:
    """The scripts and files that its commands name, and those that are named after it."""
    lines = services.commands(service)
    # What their main files come to is read from the running daemons.
    given = _WRITTEN.sub("", " ".join([*lines, *service["variables"].values()]))
    yield from _PATH.findall(_MAIN_FILE.sub("", given) if unit in services.DAEMONS else given)
    if service["enabled"] and unit not in services.DAEMONS:
        called = (line.split()[0].rpartition("/")[2] for line in lines)
        for name in {re.split(r"[@.]", unit)[0], *called} - _NOT_ITS_OWN:
            for stem in filter(re.compile(r"[\w-]{3,}").fullmatch, {name, name.removesuffix("d")}):
                places = [f"/etc/{stem}", f"/etc/{stem}.*", f"/etc/default/{stem}"]
                places += (
                    p for end, more in _ALSO_READ.items() if stem.endswith(end) for p in more
                )
                yield from (each + survey.BELOW for each in places)


def _commands(service: services.Service) -> str:
    folders = (*service["settings"].get("WorkingDirectory", ()), service["variables"].get("PATH"))
    return " ".join((*services.commands(service), *filter(None, folders)))


def _code(files: dict[str, survey.File]) -> str:
    """What the scripts and tables among them do, each after its folder."""
    return "\n".join(
        line
        for path, file in files.items()
        if _is_script(path, file) or "cron" in path
        for line in (path.rpartition("/")[0], *survey.lines(file["text"]))
    )


def _is_script(path: str, file: survey.File) -> bool:
    is_program = bool(file["mode"] & stat.S_IXUSR) and "." not in path.rpartition("/")[2]
    return file["text"].startswith("#!") or path.endswith(".sh") or is_program


def _named_in(code: str) -> set[str]:
    return {path for path in _PATH.findall(_WRITTEN.sub("", code)) if path.startswith(_THE_SITES)}


def _covers(pattern: str, path: str) -> bool:
    place = pattern.removesuffix(survey.BELOW)
    return fnmatchcase(path, place) or (place != pattern and path.startswith(f"{place}/"))
