"""What a run could leave on this host, read without bootgate's own clean-up code."""

import contextlib
import os
import re
from pathlib import Path

from bootgate.artifacts import debian
from bootgate.core import process
from bootgate.machines.engine import private

# Counters and random values, and what the kernel tunes by itself.
_RESTLESS = re.compile(
    r"fs/(dentry-state|inode-|file-nr|aio-nr|quota/|binfmt_misc/)|nf_conntrack_count"
    r"|kernel/(random/|ns_last_pid|pty/nr|perf_|tainted)|vm/stat_refresh|max_newidle_lb_cost"
)


def host_settings():
    """Sysctls, swap, links, named namespaces and the firewall."""
    files = [file for file in Path("/proc/sys").rglob("*") if not _RESTLESS.search(str(file))]
    files += map(Path, ("/proc/net/ip_tables_names", "/proc/net/route"))
    found = {str(file): _read(file) for file in files}
    found["swap"] = [line.split()[0] for line in _read("/proc/swaps").splitlines()]
    found["links"] = sorted(Path("/sys/class/net").iterdir())
    found["namespaces"] = sorted(Path("/run/netns").glob("*"))
    programs = debian.unpacked(private.PACKAGES)
    # Asking for the legacy tables would create them.
    for backend in ("nft", *(["legacy"] if found["/proc/net/ip_tables_names"] else [])):
        save = [*debian.launcher(programs, f"usr/sbin/xtables-{backend}-multi"), "iptables-save"]
        rules = process.run(save, timeout=30, check=False).stdout
        found[f"{backend} firewall"] = re.sub(r"(?m)^#.*|\[\d+:\d+\]", "", rules)
    return found


def processes(cache):
    """Those that were started with this cache, or that have a mount from it.

    A namespace that is neither named nor mounted ends with the last of these.
    """
    mark = cache.parent.name
    return [
        _read(folder / "cmdline").replace("\0", " ")
        for folder in Path("/proc").glob("[0-9]*")
        if mark in _read(folder / "environ") or _has_mount(folder, f"{mark}/{cache.name}/engine")
        if int(folder.name) != os.getpid()
    ]


def in_engine(engine):
    listings = ("ps --all", "volume ls", "network ls --filter=type=custom")
    return [name for each in listings for name in engine.run(*each.split(), "-q").stdout.split()]


def _has_mount(folder, path):
    return path in _read(folder / "mountinfo")


def _read(path):
    with contextlib.suppress(OSError):
        return Path(path).read_text(errors="replace")
    return ""
