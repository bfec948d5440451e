"""How the kernels of two images differ: in their options, their modules and their boot arguments.

Each release has paths of its own, so the files alone would only show as removed and added.
"""

import re
from collections.abc import Callable, Iterator

from bootgate.changes import lines
from bootgate.changes.model import KernelChange, PackageChange
from bootgate.changes.secrecy import Secrecy
from bootgate.changes.tree import Tree
from bootgate.core import redact

_MODULES = re.compile(r".*/lib/modules/(\d[^/]+)/(?:.*/)?([^/]+)\.ko(\.\w+)?")
_KERNEL = re.compile(r"(?:/boot|\(.*\))(?:/.*)?/(?:vmlinu[xz]|config)-(\d+\.\d[^/]*)")
# The files that hold boot arguments, the most telling first, and where in each they are.
_LOADERS = (
    (r".*/loader/entries/(?!.*rescue)[^/]*{release}[^/]*\.conf", r"^options\s+(.*)"),
    (r".*/grub\.cfg", r"^\s*linux(?:16|efi)?\s+\S*{release}(?!\S)(.*)"),
    (r".*/grub\.cfg", r"^\s*linux(?:16|efi)?\s+\S+(.*)"),
    (r".*/(ext|sys)linux\.conf", r"(?i)^\s*append\s+(.*)"),
    (r".*/cmdline\.txt|/etc/kernel/cmdline", r"^([^#\n].*)"),
)
_VARIABLE = re.compile(r'(?m)^(?:\s*set )?(kernelopts|tuned_params|linux_\w+)="?([^"\n]*)')
# Those that are shown even if not everyone may read the file.
_HARMLESS = re.compile(
    r"(systemd\.)?(unified_|legacy_)?\w*cgroup\w*|(modprobe\.|rd\.driver\.|module_)blacklist|psi"
    r"|ipv6\.disable|selinux|enforcing|apparmor|security|lsm|lockdown|fips|audit\w*|mitigations"
    r"|swapaccount|\w*hugepage\w*|isolcpus|nohz_full|console|net\.ifnames|crashkernel|\w*iommu"
)
# A disk gets new ones with every build.
_UUID = re.compile(r"(?<=UUID=)[\w-]+")
# They change with the compiler and the release.
_BY_TOOLS = re.compile(r"CONFIG_(\w*_VERSION(_TEXT|_SIGNATURE)?|(CC|AS|LD)_\w+|BUILD_SALT)")
_FOR_NODES = re.compile(
    r"(?i)netfilter|(^|_)(nft?|xt|ip6?t|ip_set|ip_vs|sch|cls)_|bpf|cgroup|memcg|_ns$|seccomp"
    r"|overlay|veth|vxlan|bridge|geneve|ipip|wireguard|io_uring"
)


def between(old: Tree, new: Tree) -> KernelChange | None:
    """None unless both have a kernel, and something in them differs."""
    releases = _release(old), _release(new)
    if not all(releases):
        return None

    def changed(read: Callable[[Tree, str], dict[str, str]]) -> list[PackageChange]:
        before, after = map(read, (old, new), releases)
        # What only one image tells of cannot be compared.
        found = PackageChange.between(before, after) if before and after else []
        return sorted(found, key=lambda e: (not _FOR_NODES.search(e.name), bool(e.new), e.name))

    change = KernelChange(
        old=lines.printable(releases[0]),
        new=lines.printable(releases[1]),
        options=changed(_options),
        modules=changed(_modules),
        arguments=changed(_arguments),
    )
    if any(_boot_line(*side)[1] for side in zip((old, new), releases, strict=True)):
        shown = [each for each in change.arguments if _HARMLESS.fullmatch(each.name)]
        others = PackageChange(name="others", old="REDACTED", new="REDACTED")
        change.arguments = shown + [others] * (shown != change.arguments)
    for each in (*change.options, *change.modules, *change.arguments):
        each.old, each.new = (v and _masked(each.name, v) for v in (each.old, each.new))
        each.name = redact.text(lines.printable(each.name))
    return change if change.options or change.modules or change.arguments else None


def _masked(name: str, value: str) -> str:
    if value in ("y", "m", "set"):
        return value
    return redact.text(lines.printable(f"{name}={value}")).partition("=")[2]


def _release(tree: Tree) -> str:
    """A boot loader takes the newest. A kernel that was removed can leave modules behind."""
    with_modules = {found[1] for path in tree.entries if (found := _MODULES.fullmatch(path))}
    in_boot = {found[1] for path in tree.entries if (found := _KERNEL.fullmatch(path))}
    releases = with_modules & in_boot or with_modules or in_boot
    return max(releases, key=lambda name: [*map(int, re.findall(r"\d+", name))], default="")


def _texts(tree: Tree, pattern: str) -> Iterator[tuple[str, str]]:
    for path in sorted(filter(re.compile(pattern).fullmatch, tree.entries)):
        real = tree.resolve(path) if path.startswith("/") else path
        if text := tree.text(real):
            yield real, text.replace("\r\n", "\n")


def _options(tree: Tree, release: str) -> dict[str, str]:
    name = re.escape(release)
    _, text = next(_texts(tree, rf".*/config-{name}|.*/lib/modules/{name}/config"), ("", ""))
    found = re.findall(r"(?m)^(CONFIG_\w+)=(.*)", text)
    return {option: value for option, value in found if not _BY_TOOLS.fullmatch(option)}


def _modules(tree: Tree, release: str) -> dict[str, str]:
    files = (found for path in tree.entries if (found := _MODULES.fullmatch(path)))
    kinds = {found[2]: "loadable" for found in files if found[1] == release}
    for _, text in _texts(tree, rf".*/lib/modules/{re.escape(release)}/modules\.builtin"):
        kinds |= dict.fromkeys(re.findall(r"([^/\s]+)\.ko", text), "built in")
    return {name.replace("-", "_"): kind for name, kind in kinds.items()}


def _boot_line(tree: Tree, release: str) -> tuple[str, bool]:
    """With GRUB's variables filled in; and whether any of it is from a file that is not open."""
    for files, place in _LOADERS:
        for path, text in _texts(tree, files.format(release=re.escape(release))):
            joined = text.replace("\\\n", " ")
            if found := re.search(place.format(release=re.escape(release)), joined, re.MULTILINE):
                line, sources = found[1], [path]
                # What is in the environment block wins.
                for source, settings in (*_texts(tree, ".*/grubenv"), *_texts(tree, ".*/grub.cfg")):
                    for name, value in _VARIABLE.findall(settings):
                        line, count = re.subn(rf"\$\{{?{name}\b\}}?", value.replace("\\", ""), line)
                        sources += [source] * count
                return line, not all(map(Secrecy(tree).is_open, sources))
    return "", False


def _arguments(tree: Tree, release: str) -> dict[str, str]:
    values: dict[str, list[str]] = {}
    for word in re.findall(r'(?:[^\s"]|"[^"]*")+', _UUID.sub("...", _boot_line(tree, release)[0])):
        name, _, value = word.partition("=")
        values.setdefault(name, []).append(value or "set")
    return {name: " ".join(each) for name, each in values.items()}
