"""Module names that released scenarios and docs import, and where each module is now."""

import importlib
import sys
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType

MOVED = {
    "bootgate.api": "bootgate.kube.api",
    "bootgate.api.status": "bootgate.kube.status",
    "bootgate.converge": "bootgate.core.converge",
    "bootgate.errors": "bootgate.core.errors",
    "bootgate.events": "bootgate.core.events",
    "bootgate.inquest": "bootgate.diagnosis.live",
    "bootgate.inquest.examine": "bootgate.diagnosis.live.examine",
    "bootgate.manifests": "bootgate.kube.manifests",
    "bootgate.node.host": "bootgate.workloads.node",
    "bootgate.plugin.waves": "bootgate.runner.waves",
    "bootgate.probes": "bootgate.workloads",
    "bootgate.probes.pod": "bootgate.workloads.pod",
    "bootgate.probes.scheduled": "bootgate.workloads.scheduled",
    "bootgate.probes.static": "bootgate.workloads.static",
    "bootgate.probes.traffic": "bootgate.workloads.traffic",
    "bootgate.providers.fleets": "bootgate.machines.groups",
    "bootgate.scope": "bootgate.core.scope",
}


class Aliases(MetaPathFinder, Loader):
    """Gives the very module under its old name, so that its classes and state exist once."""

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        return ModuleSpec(name, self, is_package=True) if name in MOVED else None

    def exec_module(self, module: ModuleType) -> None:
        moved = importlib.import_module(MOVED[module.__name__])
        # Python looks for a submodule only below something that has a path.
        if any(name.startswith(f"{module.__name__}.") for name in MOVED):
            vars(moved).setdefault("__path__", [])
        sys.modules[module.__name__] = moved
