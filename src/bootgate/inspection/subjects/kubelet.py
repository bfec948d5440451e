"""The kubelet's settings as its files and flags give them, each with the place that sets it."""

import re
from contextlib import suppress
from functools import cached_property
from typing import Any

from bootgate.inspection.subject import Subject
from bootgate.inspection.subjects.files import KUBELET_CONFIG, Files, parse_yaml
from bootgate.inspection.subjects.processes import Processes, flags
from bootgate.inspection.subjects.units import Units


class Kubelet(Subject):
    NEEDS = (Files, Units)

    @cached_property
    def config(self) -> dict[str, Any]:
        """The file that kubeadm writes."""
        with suppress(ValueError):
            loaded = parse_yaml(self.node[Files].files.get(KUBELET_CONFIG, ""))
            return loaded if isinstance(loaded, dict) else {}
        return {}

    @cached_property
    def flag_files(self) -> list[str]:
        """Its unit's files and those of its environment, the one that wins first."""
        files, units = self.node[Files].files, self.node[Units]
        unit = units.daemons.get("kubelet", {})
        named = " ".join(unit.get(key, "") for key in ("DropInPaths", "FragmentPath")).split()
        # Before boot, no systemd says which of them count.
        named = named or [path for path in files if "/kubelet.service" in path]
        usual = [p for p in files if "kubelet" in p and not p.endswith((".yaml", ".conf"))]
        own = reversed(units.environment_files("kubelet"))
        return [path for path in dict.fromkeys([*own, *named, *usual]) if path in files]

    @cached_property
    def files(self) -> list[str]:
        """Its configuration file and then its drop-ins, in the order in which it reads them."""
        files = self.node[Files].files
        main, folder = (self.flag(name)[0] for name in ("config", "config-dir"))
        inside = f"{(folder or '/none').rstrip('/')}/"
        drop_ins = sorted(p for p in files if p.startswith(inside) and p.endswith(".conf"))
        return [p for p in (main if main in files else KUBELET_CONFIG, *drop_ins) if p in files]

    def setting(self, flag: str, key: str) -> tuple[Any, str]:
        """Its value, or None, and where it is set. A flag wins over the files."""
        if (found := self.flag(flag))[0] is not None:
            return found
        for path in reversed(self.files):
            with suppress(ValueError, TypeError, KeyError):
                value = parse_yaml(self.node[Files].files[path])[key]
                return value, self.node[Files].quote(path, rf"\b{key}\W?:") or path
        return None, ""

    def flag(self, name: str) -> tuple[str | None, str]:
        running = self.node[Processes].command("kubelet")
        lines = (self.node[Files].quote(path, rf"--{name}(?![\w-])") for path in self.flag_files)
        place = next(filter(None, lines), "")
        value = flags(running or re.split(r"[\s\"']+|=(?=--)", place)).get(name)
        return value, place or f"the kubelet runs with --{name}={value}"
