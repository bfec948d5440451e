"""Which networking features this host's kernel has. Container nodes share them."""

import json
import shutil
import sys
from collections.abc import Iterable
from pathlib import Path

from bootgate.core import process

# Each feature, and the module that brings it.
MODULES = {
    "vxlan": "vxlan",
    "br_netfilter": "br_netfilter",
    "ipip": "ipip",
    "ipset": "ip_set",
    "ipvs": "ip_vs",
    "ipv6": "ipv6",
}
_PROBE = Path(__file__).with_name("kernel_probe.py")


def probe(features: Iterable[str]) -> dict[str, bool | None]:
    """True or False for each feature, or None where this process cannot tell."""
    found: dict[str, bool | None] = dict.fromkeys(features)
    if sys.platform != "linux":
        return found
    asked = [name for name in found if name in MODULES and name != "br_netfilter"]
    if asked and shutil.which("unshare"):
        argv = ["unshare", "--net", sys.executable, "-I", "-S", str(_PROBE), *asked]
        answer = process.run(argv, timeout=30, check=False)
        if answer.ok:
            found.update(json.loads(answer.stdout))
    for name in asked:
        if found[name] is None and Path("/sys/module", MODULES[name]).exists():
            found[name] = True
    if "br_netfilter" in found:
        # Unlike the others, the kernel never loads it on demand.
        found["br_netfilter"] = Path("/proc/sys/net/bridge/bridge-nf-call-iptables").exists()
    return found
