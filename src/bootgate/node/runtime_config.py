"""containerd's effective configuration, under the same keys whatever its schema."""

import fnmatch
import posixpath
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from typing import Any

import tomli

from bootgate.artifacts.images.derived import HARNESS

DEFAULT_PATH = "/etc/containerd/config.toml"
PLUGIN_FOLDER, NETWORK_FOLDER = "/opt/cni/bin", "/etc/cni/net.d"
FIND = (HARNESS / "containerd-file").read_text()
# containerd itself merges imports, migrates old schemas and fills in defaults.
DUMP = f"""{FIND}echo "# $config"; dump=$(containerd --config "$config" config dump) && {{
    case $dump in *cri.v1.runtime*) echo "# $(containerd --version)" ;; esac; printf '%s\\n' "$dump"
}}"""

# The tables that hold the CRI's settings. containerd 2 split the first into three.
_CRI = ("cri", "io.containerd.grpc.v1.cri")
_CRI_FROM_SCHEMA_3 = ("io.containerd.cri.v1.runtime", "io.containerd.cri.v1.images")
_SERVER_FROM_SCHEMA_4 = "plugins.io.containerd.server.v1."
_MOVED = {
    "cri.sandbox_image": "cri.pinned_images.sandbox",
    "cri.cni.bin_dir": "cri.cni.bin_dirs",
    "cri.containerd.snapshotter": "cri.snapshotter",
    "cri.containerd.discard_unpacked_layers": "cri.discard_unpacked_layers",
    "cri.containerd.disable_snapshot_annotations": "cri.disable_snapshot_annotations",
}
_CONFIG_PATH, _USUAL_HOSTS = (
    "cri.registry.config_path",
    "/etc/containerd/certs.d:/etc/docker/certs.d",
)
_REFUSED = re.compile("toml|failed to load|invalid|unmarshal", re.IGNORECASE)


class RuntimeConfig:
    """`dump` and `error` are what DUMP printed; `files` are the node's, by their paths.

    With no dump, the settings are those that the files give, and defaults are absent.
    """

    def __init__(self, dump: str, files: Mapping[str, str], error: str = "") -> None:
        named = re.match(r"# (/.+)", dump)
        self.path = named[1] if named else DEFAULT_PATH
        self.error = error
        self._dumped, self._files = _read(dump), files
        release = re.search(r"(?m)^# containerd \S+ v?(\d+)\.(\d+)\.(\d+)", dump)
        mirrors = any(key.startswith("cri.registry.mirrors.") for key in self._dumped)
        # From 2.2.2 the plugin fills this default in when it starts, so no dump shows it.
        if release and tuple(map(int, release.groups())) >= (2, 2, 2) and not mirrors:
            self._dumped[_CONFIG_PATH] = self._dumped.get(_CONFIG_PATH) or _USUAL_HOSTS

    @property
    def refused(self) -> bool:
        """containerd ran, and could not read its configuration."""
        return bool(_REFUSED.search(self.error))

    @cached_property
    def settings(self) -> dict[str, Any]:
        """By dotted key, as schema 3 spells it; the CRI's tables are all "cri". Holds secrets."""
        written = (_read(self._files[path]) for path in self._loaded)
        return self._dumped or {key: value for each in written for key, value in each.items()}

    def place(self, key: str) -> str:
        """`path:line: text` of what gave a setting its value; empty for a default."""
        for path in reversed(self._loaded):
            text = self._files[path]
            if key in self.settings and _is_part(_read(text).get(key), self.settings[key]):
                number = _line_of(key, text)
                return f"{path}:{number + 1}: {text.splitlines()[number].strip()}"
        return ""

    @property
    def ignored(self) -> list[str]:
        """The CRI's settings that a file gives, and that containerd passes over in silence."""
        written = [(path, *each) for path in self._loaded for each in _meant(self._files[path])]
        taken = {name for _, _, name, value in written if self._dumped.get(name) == value}
        return [
            f"{name.removeprefix('cri.')} under {table} in {path}"
            for path, table, name, _ in (written if self._dumped else ())
            if name not in taken
            and (
                name.startswith("cri.registry.")
                or (name in self._dumped and self._is_foreign(table))
            )
        ]

    def _is_foreign(self, table: str) -> bool:
        """The table is that of another schema than the configuration's."""
        schema = _read(self._files[self.path]).get("version", 1)
        return (table in _CRI_FROM_SCHEMA_3) != (schema not in (1, 2))

    def runtime_key(self, key: str) -> str:
        """The full key of a setting of the runtime that pods get by default."""
        name = self.settings.get("cri.containerd.default_runtime_name") or "runc"
        full = f"cri.containerd.runtimes.{name}.{key}"
        if self._dumped.get("cri.containerd.default_runtime.runtime_type"):
            # Deprecated, and until containerd 2 it wins over any name.
            full = f"cri.containerd.default_runtime.{key}"
        # containerd takes options in any case, and the last in order wins over its default.
        return max((each for each in self.settings if each.lower() == full.lower()), default=full)

    @property
    def cgroup_driver(self) -> str:
        systemd = self.settings.get(self.runtime_key("options.SystemdCgroup"))
        return "systemd" if systemd is True else "cgroupfs"

    @property
    def programs(self) -> dict[str, str]:
        """What starts a container if runc's shim does: each program, and its version flag."""
        if self.settings.get(self.runtime_key("runtime_type")) != "io.containerd.runc.v2":
            return {}
        runc = self.settings.get(self.runtime_key("options.BinaryName"))
        shim = self.settings.get(self.runtime_key("runtime_path"))
        return {runc or "runc": "--version", shim or "containerd-shim-runc-v2": "-v"}

    @property
    def cri_disabled(self) -> bool:
        return bool({*_CRI, *_CRI_FROM_SCHEMA_3} & {*self.settings.get("disabled_plugins", ())})

    @property
    def sandbox_image(self) -> str:
        return str(self.settings.get("cri.pinned_images.sandbox", ""))

    @property
    def snapshotter(self) -> str:
        own = self.settings.get(self.runtime_key("snapshotter"))
        return str(own or self.settings.get("cri.snapshotter") or "overlayfs")

    @property
    def plugin_folders(self) -> list[str]:
        folders = self.settings.get("cri.cni.bin_dirs") or [PLUGIN_FOLDER]
        return [str(folder).rstrip("/") for folder in folders]

    @property
    def network_folder(self) -> str:
        return str(self.settings.get("cri.cni.conf_dir") or NETWORK_FOLDER).rstrip("/")

    @property
    def hosts_folders(self) -> list[str]:
        """Where containerd looks for each registry's hosts.toml."""
        return list(filter(None, str(self.settings.get(_CONFIG_PATH) or "").split(":")))

    @property
    def needs_loopback_plugin(self) -> bool:
        return not self.settings.get("cri.cni.use_internal_loopback")

    @cached_property
    def _loaded(self) -> list[str]:
        """The files that containerd reads, in its order."""
        loaded = [self.path] if self.path in self._files else []
        for path in loaded:
            imports = _read(self._files[path]).get("imports", [])
            for pattern in (*imports, *self._dumped.get("imports", ())):
                whole = posixpath.join(posixpath.dirname(path), pattern)
                loaded += sorted({*fnmatch.filter(self._files, whole)} - {*loaded})
        return loaded


def _read(text: str) -> dict[str, Any]:
    """Empty if it is not TOML."""
    with suppress(tomli.TOMLDecodeError):
        return _settings(tomli.loads(text))
    return {}


def _meant(text: str) -> Iterator[tuple[str, str, Any]]:
    """The table, the key and the value of whatever is meant for the CRI, in any schema's words."""
    tables = "|".join(map(re.escape, (*_CRI, *_CRI_FROM_SCHEMA_3)))
    with suppress(tomli.TOMLDecodeError):
        for keys, value in leaves(tomli.loads(text)):
            found = re.fullmatch(rf"plugins\.({tables}|.+?(?=\.registry\.))\.(.+)", ".".join(keys))
            if found and value:
                name = f"cri.{found[2]}"
                meant = [value] if name == "cri.cni.bin_dir" else value
                yield found[1], _MOVED.get(name, name), meant


def _settings(document: dict[str, Any]) -> dict[str, Any]:
    tables = [*_CRI, *(_CRI_FROM_SCHEMA_3 if document.get("version") not in (1, 2) else ())]
    found = {}
    for keys, value in leaves(document):
        key = ".".join(keys)
        table = next((name for name in tables if key.startswith(f"plugins.{name}.")), None)
        name = f"cri{key.removeprefix(f'plugins.{table}')}" if table else key
        found[name.removeprefix(_SERVER_FROM_SCHEMA_4)] = value
    # containerd takes `bin_dir` over `bin_dirs`, and a dump has both.
    for old, new in _MOVED.items():
        if (value := found.pop(old, "")) != "":
            found[new] = [value] if new == "cri.cni.bin_dirs" else value
    return found


def leaves(table: dict[str, Any], *above: str) -> Iterator[tuple[tuple[str, ...], Any]]:
    """Each value, with the keys that lead to it."""
    for key, value in table.items():
        yield from (
            leaves(value, *above, key) if isinstance(value, dict) else [((*above, key), value)]
        )


def _is_part(written: Any, effective: Any) -> bool:
    """Lists are joined across files, and containerd spells old plugin names out."""
    return bool(written) if isinstance(written, list) else bool(written == effective)


def _line_of(key: str, text: str) -> int:
    """TOML parsers give no positions: it is the last line that the key is not yet set before."""
    names = [name.rpartition(".")[2] for name in (key, *(o for o in _MOVED if _MOVED[o] == key))]
    lines, found = text.splitlines(), 0
    for number, line in enumerate(lines):
        if any(name in line for name in names):
            if key in _read("\n".join(lines[:number])):
                break
            found = number
    return found
