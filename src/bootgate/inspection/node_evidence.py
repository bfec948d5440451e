"""One node's evidence, parsed. What was not collected is None or empty, and proves nothing."""

import json
import re
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import yaml

from bootgate.core.families import Family, pick
from bootgate.inspection import logs
from bootgate.inspection.evidence.bundle import Bundle, Member
from bootgate.inspection.evidence.ipv6_scripts import file_for
from bootgate.node.runtime_config import RuntimeConfig

Object = dict[str, Any]
KUBELET_CONFIG = "/var/lib/kubelet/config.yaml"
MANIFESTS = "/etc/kubernetes/manifests"


class Entry(NamedTuple):
    kind: str
    size: int
    mode: int
    modified: float


class Process(NamedTuple):
    pid: str
    state: str
    age: int
    words: list[str]

    @property
    def program(self) -> str:
        return self.words[0].rpartition("/")[2]


@dataclass(frozen=True)
class Sandbox:
    id: str
    pod: str
    namespace: str
    uid: str
    live: bool
    created: float
    static: bool


@dataclass(frozen=True)
class Container:
    id: str
    name: str
    pod: str
    namespace: str
    uid: str
    running: bool
    attempt: int
    created: float
    # How it ended; empty if that is not known.
    status: Object

    @property
    def title(self) -> str:
        return f"{self.name} (pod {self.namespace}/{self.pod})"


def parse_yaml(text: str) -> Any:
    """The first document. Raises ValueError."""
    try:
        if text.lstrip().startswith("{"):
            return json.loads(text)
    except ValueError:
        pass
    try:
        return next(yaml.load_all(text, yaml.SafeLoader), None)
    except yaml.YAMLError as error:
        raise ValueError(str(error).replace('in "<unicode string>", ', "at ")) from None


def flags(words: list[str]) -> dict[str, str]:
    found = {}
    for word, following in zip(words, [*words[1:], "-"], strict=False):
        if word.startswith("--"):
            name, equals, value = word[2:].partition("=")
            found[name] = value if equals else "true" if following[:1] == "-" else following
    return found


def _pairs(text: str, separator: str = "=") -> dict[str, str]:
    return dict(line.partition(separator)[::2] for line in text.splitlines())


class NodeEvidence:
    def __init__(self, bundle: Bundle, member: Member, family: Family = "ipv4") -> None:
        """Addresses, routes and iptables rules are those of `family`."""
        self.name, self.family = member.name, family
        self.address = pick((member.address, member.second_address), family)
        self.is_control_plane = member.role == "control-plane"
        self._bundle, self._root = bundle, f"nodes/{member.name}/"
        self._decoded: dict[str, Any] = {}

    def __str__(self) -> str:
        return self.name

    def has(self, name: str) -> bool:
        return self._root + file_for(name, self.family) in self._bundle.files

    def text(self, name: str) -> str:
        return self._bundle.files.get(self._root + file_for(name, self.family), "")

    def json(self, name: str) -> Any:
        if name not in self._decoded:
            self._decoded[name] = json.loads(self.text(name)) if self.has(name) else None
        return self._decoded[name]

    def gap(self, name: str) -> str:
        """Why that could not be collected."""
        return self._bundle.about.gaps.get(self._root + name, "")

    def rows(self, name: str, columns: int) -> list[list[str]]:
        """The last column takes the rest of its line, and may be empty."""
        split = (line.split(None, columns - 1) for line in self.text(name).splitlines())
        return [[*row, ""][:columns] for row in split if len(row) >= columns - 1]

    @cached_property
    def files(self) -> dict[str, str]:
        return {f"/{name}": text for name, text in self._under("files/").items()}

    @cached_property
    def listing(self) -> dict[str, Entry]:
        return {
            path: Entry(kind, int(size), int(mode, 8), float(modified))
            for kind, size, mode, modified, path in self.rows("listing.txt", 5)
        }

    def lacks(self, path: str) -> bool:
        return self.has("listing.txt") and path not in self.listing

    def age(self, path: str) -> float:
        """Seconds since the file was written; 0 if it is not there."""
        return self.now - self.listing[path].modified if path in self.listing else 0

    def folder(self, path: str) -> list[str]:
        inside = (p for p, entry in self.listing.items() if entry.kind != "d")
        return sorted(p for p in inside if p.rpartition("/")[0] == path.rstrip("/"))

    def quote(self, path: str, pattern: str) -> str:
        """The first line of a file that matches, with its place."""
        text = self.files.get(path) or self.site.get(path, "")
        for number, line in enumerate(text.splitlines(), 1):
            if re.search(pattern, line) and not line.lstrip().startswith("#"):
                return f"{path}:{number}: {line.strip()}"
        return ""

    @cached_property
    def facts(self) -> dict[str, str]:
        return _pairs(self.text("facts.txt"))

    @cached_property
    def now(self) -> float:
        return float(self.facts.get("time") or self._bundle.about.taken)

    @cached_property
    def sysctls(self) -> dict[str, str]:
        return _pairs(self.text("sysctls.txt"), ":")

    @cached_property
    def units(self) -> dict[str, dict[str, str]]:
        shown = map(_pairs, self.text("units.txt").split("\n\n"))
        return {unit["Id"].removesuffix(".service"): unit for unit in shown if "Id" in unit}

    def running_for(self, unit: str) -> float:
        """Seconds that the unit's main process has run; 0 if it does not."""
        state = self.units.get(unit, {})
        ages = [each.age for each in self.processes if each.pid == state.get("MainPID")]
        return ages[0] if ages and state.get("SubState") == "running" else 0

    @cached_property
    def processes(self) -> list[Process]:
        return self.process_list("processes.txt")

    def process_list(self, name: str) -> list[Process]:
        return [
            Process(pid, state, int(age), words.split())
            for pid, _, state, age, words in self.rows(name, 5)
            if words and age.isdigit()
        ]

    @cached_property
    def journals(self) -> dict[str, list[logs.Line]]:
        names = ("kubelet", "containerd", "system")
        return {name: logs.journal(self.text(f"journal/{name}.log")) for name in names}

    def complaints(self, unit: str, seconds: float = 30) -> list[str]:
        found = logs.complaints(self.journals[unit], self.now - seconds)
        return [f"{unit}: {line}" for line in found]

    @cached_property
    def kubelet_config(self) -> Object:
        try:
            loaded = parse_yaml(self.files.get(KUBELET_CONFIG, ""))
        except ValueError:
            return {}
        return loaded if isinstance(loaded, dict) else {}

    @cached_property
    def kubelet_flag_files(self) -> list[str]:
        """Its unit's files and those of its environment, the one that wins first."""
        unit = self.units.get("kubelet", {})
        named = " ".join(unit.get(key, "") for key in ("DropInPaths", "FragmentPath")).split()
        usual = [p for p in self.files if "kubelet" in p and not p.endswith((".yaml", ".conf"))]
        environment = re.findall(r"(?m)^EnvironmentFiles=(/\S+)", self.text("units.txt"))
        own = [p for p in environment if "containerd" not in p]
        return [p for p in dict.fromkeys([*reversed(own), *named, *usual]) if p in self.files]

    @cached_property
    def kubelet_files(self) -> list[str]:
        """Its configuration file and then its drop-ins, in the order in which it reads them."""
        main, folder = (self._kubelet_flag(flag)[0] for flag in ("config", "config-dir"))
        inside = f"{(folder or '/none').rstrip('/')}/"
        drop_ins = sorted(p for p in self.files if p.startswith(inside) and p.endswith(".conf"))
        return [
            p
            for p in (main if main in self.files else KUBELET_CONFIG, *drop_ins)
            if p in self.files
        ]

    def kubelet_setting(self, flag: str, key: str) -> tuple[Any, str]:
        """Its value, or None, and where it is set. A flag wins over the files."""
        if (found := self._kubelet_flag(flag))[0] is not None:
            return found
        for path in reversed(self.kubelet_files):
            with suppress(ValueError, TypeError, KeyError):
                value = parse_yaml(self.files[path])[key]
                return value, self.quote(path, rf"\b{key}\W?:") or path
        return None, ""

    def _kubelet_flag(self, flag: str) -> tuple[str | None, str]:
        running = next((each.words for each in self.processes if each.program == "kubelet"), None)
        lines = (self.quote(path, rf"--{flag}(?![\w-])") for path in self.kubelet_flag_files)
        place = next(filter(None, lines), "")
        value = flags(running or re.split(r"[\s\"']+|=(?=--)", place)).get(flag)
        return value, place or f"the kubelet runs with --{flag}={value}"

    @cached_property
    def daemons(self) -> dict[str, str]:
        """What the kubelet's and containerd's processes have, by keys such as "kubelet.Umask"."""
        return _pairs(self.text("daemons.txt"))

    @cached_property
    def site_units(self) -> dict[str, dict[str, str]]:
        """The image's own, those that have failed, and those that a timer runs."""
        shown = map(_pairs, self.text("site-units.txt").split("\n\n"))
        return {unit["Id"]: unit for unit in shown if "Id" in unit}

    @cached_property
    def site(self) -> dict[str, str]:
        """Their files and scripts, with only the lines that act on the node."""
        return {f"/{name}": text for name, text in self._under("site/").items()}

    @cached_property
    def runtime_config(self) -> RuntimeConfig:
        name = "containerd-config.toml"
        return RuntimeConfig(self.text(name), self.files, self.gap(name))

    @cached_property
    def runtime_conditions(self) -> dict[str, Object]:
        status = (self.json("cri/info.json") or {}).get("status") or {}
        return {each["type"]: each for each in status.get("conditions") or []}

    @property
    def runtime_answers(self) -> bool:
        return self.has("cri/sandboxes.json") and self.has("cri/containers.json")

    @cached_property
    def sandboxes(self) -> list[Sandbox]:
        return [
            Sandbox(
                id=item["id"],
                pod=item["metadata"]["name"],
                namespace=item["metadata"]["namespace"],
                uid=item["metadata"]["uid"],
                live=item["state"] == "SANDBOX_READY",
                created=int(item["createdAt"]) / 1e9,
                static=(item.get("annotations") or {}).get("kubernetes.io/config.source") == "file",
            )
            for item in (self.json("cri/sandboxes.json") or {}).get("items") or []
        ]

    @cached_property
    def containers(self) -> list[Container]:
        """The oldest first."""
        found = [
            Container(
                id=item["id"],
                name=item["metadata"]["name"],
                pod=item["labels"].get("io.kubernetes.pod.name", ""),
                namespace=item["labels"].get("io.kubernetes.pod.namespace", ""),
                uid=item["labels"].get("io.kubernetes.pod.uid", ""),
                running=item["state"] == "CONTAINER_RUNNING",
                attempt=item["metadata"].get("attempt", 0),
                created=int(item["createdAt"]) / 1e9,
                status=item.get("status") or {},
            )
            for item in (self.json("cri/containers.json") or {}).get("containers") or []
        ]
        return sorted(found, key=lambda each: each.created)

    def running(self, name: str) -> Container | None:
        return next((c for c in self.containers if c.running and c.name == name), None)

    def log(self, container: Container) -> list[logs.Line]:
        pod = f"{container.namespace}_{container.pod}_{container.uid}"
        return logs.container(self.text(f"logs/{pod}/{container.name}/{container.attempt}.log"))

    def complaints_of(self, container: Container | None, seconds: float = 60) -> list[str]:
        found = logs.complaints(self.log(container), self.now - seconds) if container else []
        return [f"{container and container.name}: {line}" for line in found]

    @cached_property
    def links(self) -> dict[str, Object]:
        return {link["ifname"]: link for link in self.json("net/links.json") or []}

    def addresses(self, link: str | None = None) -> list[str]:
        """The addresses of one link, or of all; no link-local IPv6 ones."""
        chosen = (each for name, each in self.links.items() if link in (None, name))
        found = (address for each in chosen for address in each.get("addr_info") or [])
        if self.family == "ipv6":
            return [a["local"] for a in found if (a["family"], a["scope"]) == ("inet6", "global")]
        return [address["local"] for address in found if address.get("family") == "inet"]

    def port_holder(self, error: str) -> str:
        """Who listens on the port that an error says is in use."""
        port = re.search(r"(:\d+): bind: address already in use", error)
        rows = self.rows("net/listeners.txt", 7) if port else []
        held = (" ".join(row[4::2]) for row in rows if port and row[4].endswith(port[1]))
        return next((f"the port is held: {each.strip()}" for each in held), "")

    def _under(self, folder: str) -> dict[str, str]:
        prefix = self._root + folder
        files = self._bundle.files
        return {name[len(prefix) :]: files[name] for name in files if name.startswith(prefix)}
