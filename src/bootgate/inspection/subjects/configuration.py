"""The files that the boot and the image's own services go by.

A file counts only if something on the node reads it, so the settings of a package that nothing
starts are left out. Comments and layout never count.
"""

import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from functools import cached_property

from bootgate.inspection.behaviour import secrecy, survey
from bootgate.inspection.subject import (
    Reading,
    Subject,
    Target,
    as_dict,
)
from bootgate.inspection.subjects import host_share, runtime, services
from bootgate.inspection.subjects.machine import Machine
from bootgate.report.behaviour import Area
from bootgate.report.digest import digest

_OF_THE_SYSTEM = (
    *(
        f"{root}/{pattern}"
        for root in ("/etc", "/usr/local/lib", "/usr/lib")
        for pattern in (
            *("systemd/*.conf", "systemd/*.conf.d/*.conf", "systemd/network"),
            *("systemd/system/*.s[cl][oi][pc]e.d/*.conf", "systemd/system-generators"),
            *("tmpfiles.d/*.conf", "modprobe.d/*.conf", "modules-load.d/*.conf"),
            *("udev/rules.d/*.rules", "binfmt.d/*.conf"),
        )
    ),
    *("/etc/fstab", "/etc/crypttab", "/etc/modules", "/etc/environment", "/etc/ld.so.preload"),
    *("/etc/nsswitch.conf", "/etc/gai.conf", "/etc/hosts.allow", "/etc/hosts.deny"),
    *("/etc/login.defs", "/etc/security/*.conf", "/etc/security/limits.d/*.conf"),
    *("/etc/pam.d/common-*", "/etc/pam.d/*-auth", "/etc/pam.d/su*", "/etc/pam.d/sshd"),
    *("/etc/pam.d/login", "/etc/polkit-1/rules.d", "/etc/doas.conf", "/etc/selinux/config"),
    *("/etc/iptables", "/etc/netplan", "/etc/network/interfaces"),
    *("/usr/local/share/ca-certificates", "/etc/pki/ca-trust/source/anchors"),
    *("/etc/crictl.yaml", "/etc/containerd/certs.d", "/etc/docker/certs.d", "/etc/cdi"),
    *("/etc/nri", "/etc/kubernetes/manifests", "/var/lib/kubelet/config.json"),
    *("/var/lib/kubelet/seccomp", "/root/.docker/config.json"),
)
_WRITTEN_FOR_PODS = ("/etc/kubernetes/manifests", "/var/lib/kubelet/seccomp", "/etc/cdi")
_OF_CRON = ("/etc/crontab", "/etc/anacrontab", "/var/spool/cron")
_LEFT_OUT = re.compile(
    "|".join(
        (
            r"(?i:readme|licen[cs]e|changelog)|\.(md|txt|example|sample|dist|bak|orig|old)$|~$",
            r"\.(dpkg|ucf)-\w+$|\.rpm(new|save)$|/\.placeholder$",
            # Made anew for each build or each node.
            r"\.keys?$|_key(\.pub)?$|initiatorname|machine-id|host(id|nqn)|seed|cloud-init|\.lock$",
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
_MAIN_FILE = re.compile(r"(--config(-dir)?|-c)[= ]\S+")
_NOT_ITS_OWN = {"systemd", "systemctl", "bash", "python3", "perl"}
_KEYED = re.compile(r"\[[\w .-]+\]|([A-Za-z][\w.-]{1,50}) ?[ =:] ?(.*)")
_WORD_OR_PATH = re.compile(r"[a-z-]{1,12}( [a-z-]{1,12}){0,2}|(/[a-z][\w.-]*)+")
_MOST_KEYS = 40


def _files(target: Target) -> dict[str, dict[str, object]]:
    """Each with the units that read it."""
    units = services.read(target)
    specs = runtime.whole_config(target).settings.items()
    by_pods = _WRITTEN_FOR_PODS if target.is_canary else ()
    found = survey.texts(
        target,
        [each + survey.BELOW for each in _OF_THE_SYSTEM if each not in by_pods]
        + [path for key, path in specs if key.endswith(".base_runtime_spec") and path],
    )
    # A package brings these whether or not it is used.
    packaged = survey.owners(target, [path for path in found if path.startswith("/usr/lib/")])
    files = {path: (file, list[str]()) for path, file in found.items() if path not in packaged}
    # On a container node, what is younger than this was written by the boot, and not by the build.
    booted = survey.ask(target, "survey", args=[host_share.FOLDER]).get(host_share.FOLDER)
    wanted = {unit: set(_read_by(unit, service)) for unit, service in units.items()}
    # The second round is for what the scripts and tables of the first name.
    for _ in range(2):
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
            wanted[unit] = {named for path, file in own.items() for named in _named_in(path, file)}
    recorded = {path for unit in units.values() for path in unit["files"]}
    return {
        path: {**file, "units": readers}
        for path, (file, readers) in files.items()
        if not (_LEFT_OUT.search(path) or path in recorded or "bootgate/probe" in file["text"])
    }


class Configuration(Subject):
    _read = Reading("configuration.json", _files, as_dict)
    _kernel_options = Reading("kernel-command-line.txt", "cat /proc/cmdline", str.split)
    NEEDS = (Machine,)
    IN_BUNDLES = False

    @cached_property
    def area(self) -> Area:
        area = Area()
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
    given = " ".join([*lines, *service["variables"].values()])
    yield from _PATH.findall(_MAIN_FILE.sub("", given) if unit in services.DAEMONS else given)
    if service["enabled"] and unit not in services.DAEMONS:
        programs = (line.split()[0].rpartition("/")[2] for line in lines)
        for name in {re.split(r"[@.]", unit)[0], *programs} - _NOT_ITS_OWN:
            for stem in filter(re.compile(r"[\w-]{3,}").fullmatch, {name, name.removesuffix("d")}):
                places = [f"/etc/{stem}", f"/etc/{stem}.*", f"/etc/default/{stem}"]
                places += _OF_CRON if stem.endswith("cron") else ()
                yield from (each + survey.BELOW for each in places)


def _named_in(path: str, file: survey.File) -> list[str]:
    runs = file["text"].startswith("#!") or "cron" in path
    named = _PATH.findall("\n".join(survey.lines(file["text"]))) if runs else []
    return [each for each in named if each.startswith(("/etc/", "/usr/local/", "/opt/", "/root/"))]


def _covers(pattern: str, path: str) -> bool:
    place = pattern.removesuffix(survey.BELOW)
    return fnmatchcase(path, place) or (place != pattern and path.startswith(f"{place}/"))
