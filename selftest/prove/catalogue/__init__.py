"""Every fault. A new one is one decorated function in one of these modules."""

import importlib
from collections.abc import Sequence

from bootgate.kube.stages import rank
from selftest.prove.model import KnownFault

_MODULES = (
    *("control", "founding", "at_boot", "virtual_machines", "manifests", "plugins", "network"),
    *("calico", "kubelet", "runtime", "add_ons", "machines", "workloads", "releases"),
    "cilium",
    "abilities",
    "churn",
    "pressure",
    "exposure",
    "over_time",
    "own_daemons",
    "site_units",
    "switched_on",
    "users_addons",
)
_GROUPS = ("control", "founding", "field", "saboteur", "behaviour", "release")


def faults() -> list[KnownFault]:
    """In the table's order."""
    modules = (importlib.import_module(f"{__name__}.{name}") for name in _MODULES)
    found = (each for m in modules for each in vars(m).values() if isinstance(each, KnownFault))
    return sorted(found, key=lambda fault: _GROUPS.index(fault.group))


def in_running_order(chosen: Sequence[KnownFault]) -> list[KnownFault]:
    """The control first; then so that one cluster serves as many as it can."""
    return sorted(
        chosen,
        key=lambda f: (
            *(f.group != "control", bool(f.boot), f.kubernetes or ""),
            *(f.profile != "kind-flannel", f.profile, rank(f.stage), f.moves_on, f.spoils),
        ),
    )
