"""Programs built from Go modules: pinned ones from the module proxy, and bootgate's own."""

import json
import os
import re
import shutil
import sys
import tempfile
import threading
from pathlib import Path
from typing import Any

from filelock import FileLock

from bootgate.artifacts import store, tools
from bootgate.config.versions import pins
from bootgate.core import events, paths, process
from bootgate.core.errors import HostError

# Compiling is most of a first run, and these programs are idle for most of a test. So only the
# standard library is optimised.
_FLAGS = ("-trimpath", "-gcflags=all=-N -l -dwarf=false", "-gcflags=std=-dwarf=false")
_BLANK_IMPORT = re.compile(r'^\s*_ "(.+)"\n', re.MULTILINE)
_TIMEOUT = 3600
_finding_go = threading.Lock()


def version(name: str) -> str:
    return str(_pin(name)["version"])


def identity(name: str, version: str | None = None) -> str:
    """Changes whenever what `programs` builds would."""
    pin = _pin(name, version)
    lender = _pin(pin["libraries_of"])["sum"] if "libraries_of" in pin else None
    return store.key_digest([pin, lender, _FLAGS, pins()["go"]["toolchain"]])[:16]


def programs(name: str, arch: str, version: str | None = None, system: str = "linux") -> Path:
    """The folder that holds the programs of the module `name`, by default at its pinned version."""
    pin = _pin(name, version)

    def build(folder: Path) -> None:
        with (
            events.span("step", f"build {name} {pin['version']}") as step,
            tempfile.TemporaryDirectory(dir=folder) as scratch,
        ):
            step.detail = "downloading"
            env = _environment(arch) | {"GOOS": system}
            source = _check_out(pin, Path(scratch, name), env)
            if lender := pin.get("libraries_of"):
                # In one workspace both use one client-go, which is then compiled only once.
                _check_out(_pin(lender), Path(scratch, lender), env)
                _go(["work", "init", name, lender], Path(scratch), env | {"GOWORK": ""})
                env["GOWORK"] = str(Path(scratch, "go.work"))
            env["GOFLAGS"] += f" -tags={','.join(pin.get('tags', ()))}"
            # Go's checksum database vouches for what this adds to go.sum.
            mode = ["-mod=mod"] if not lender and _use_published_siblings(pin, source, env) else []
            _go(["list", *mode, *pin["programs"].values()], source, env)
            step.detail = "waiting for the compiler"
            # One at a time, or each would compile the libraries that they share.
            with FileLock(paths.cache("go") / "compile.lock"):
                for program, package in pin["programs"].items():
                    step.detail = f"compiling {program}"
                    _compile(source, package, folder / program, env, _stamps(pin))

    target = arch if system == "linux" else f"{system}-{arch}"
    return store.cached("programs", f"{name}-{target}-{identity(name, version)}", build)


def kind() -> Path:
    """Always the pinned release: each can drive only the node images of its own time or before."""
    return programs("kind", tools.host_arch(), system=sys.platform) / "kind"


def published(name: str, version: str) -> tuple[str, str]:
    """The version and the checksum of a module. `version` may be "latest"."""
    found = _download(f"{_pin(name)['path']}@{version}", _environment(tools.host_arch()))
    return found["Version"], found["Sum"]


def source_digest(source: Path) -> str:
    files = sorted(path for path in source.rglob("*") if path.suffix in (".go", ".mod"))
    used = [path for path in files if not path.name.endswith("_test.go")]
    return store.key_digest([(str(p.relative_to(source)), store.file_digest(p)) for p in used])[:16]


def local_program(source: Path, name: str, arch: str) -> Path:
    """Build the module in `source`, which may use the standard library alone."""
    key = store.key_digest([source_digest(source), _FLAGS, pins()["go"]["toolchain"]])[:16]

    def build(folder: Path) -> None:
        with events.span("step", f"build the {name}"):
            _compile(source, ".", folder / name, _environment(arch), "")

    return store.cached("programs", f"{name}-{arch}-{key}", build) / name


def _pin(name: str, version: str | None = None) -> dict[str, Any]:
    pin: dict[str, Any] = pins()["go"]["modules"][name]
    # Another version has only Go's checksum database to vouch for it.
    return pin if version in (None, pin["version"]) else pin | {"version": version, "sum": None}


def _stamps(pin: dict[str, Any]) -> str:
    values = {f"{pin['path']}/{pin['stamp']}": pin["version"]} if "stamp" in pin else {}
    return " ".join(f"-X {name}={text}" for name, text in (values | pin.get("set", {})).items())


def _download(module: str, env: dict[str, str]) -> dict[str, str]:
    argv = [str(_program()), "mod", "download", "-json", module]
    done = process.run(argv, cwd=Path("/"), env=env, timeout=_TIMEOUT, check=False)
    found: dict[str, str] = json.loads(done.stdout or "{}")
    if not done.ok:
        raise HostError(f"cannot get {module}: {found.get('Error') or done.stderr.strip()}")
    return found


def _use_published_siblings(pin: dict[str, Any], source: Path, env: dict[str, str]) -> bool:
    """A go.mod may take modules from folders of its repository, which its download lacks."""
    replaced = json.loads(_go(["mod", "edit", "-json"], source, env)).get("Replace") or []
    absent = [
        each["Old"]["Path"]
        for each in replaced
        if "Version" not in each["New"] and not (source / each["New"]["Path"] / "go.mod").exists()
    ]
    release = pin.get("siblings")
    edits = [f"-replace={m}={m}@{release}" if release else f"-dropreplace={m}" for m in absent]
    if edits:
        _go(["mod", "edit", *edits], source, env)
    return bool(edits)


def _check_out(pin: dict[str, Any], target: Path, env: dict[str, str]) -> Path:
    """A verified copy of a module. Its own go.sum then vouches for its libraries."""
    module = f"{pin['path']}@{pin['version']}"
    found = _download(module, env)
    if pin["sum"] not in (None, found["Sum"]):
        raise HostError(f"{module} has checksum {found['Sum']}, but {pin['sum']} is pinned")
    source = Path(shutil.copytree(found["Dir"], target, copy_function=shutil.copyfile))
    for old, new in pin.get("rename", {}).items():
        (source / old).rename(source / new)
    for file, text in pin.get("rewrite", {}).items():
        (source / file).write_text(text)
    for file, pattern in pin.get("leave_out", {}).items():
        (source / file).write_text(without_imports((source / file).read_text(), pattern))
    return source


def without_imports(code: str, pattern: str) -> str:
    """`code` less the plug-ins (blank imports) whose path matches `pattern`."""
    return _BLANK_IMPORT.sub(lambda line: "" if re.search(pattern, line[1]) else line[0], code)


def _compile(source: Path, package: str, out: Path, env: dict[str, str], stamp: str) -> None:
    _go(["build", *_FLAGS, f"-ldflags=-s -w {stamp}", "-o", str(out), package], source, env)


def _program() -> Path:
    with _finding_go:
        return tools.go()


def _go(args: list[str], cwd: Path, env: dict[str, str]) -> str:
    return process.run([_program(), *args], cwd=cwd, env=env, timeout=_TIMEOUT).stdout


def _environment(arch: str) -> dict[str, str]:
    inherited = {name: value for name, value in os.environ.items() if name != "GOROOT"}
    asked = process.run([_program(), "env", "GOPROXY"], env=inherited, cwd=Path("/"), timeout=60)
    # A module that no proxy has would be sought with git, which fails slowly behind a firewall.
    proxies = re.sub(r"[,|]direct$", "", asked.stdout.strip())
    return inherited | {
        "CGO_ENABLED": "0",
        "GOARCH": arch,
        "GOCACHE": str(paths.cache("go", "build")),
        "GOFLAGS": "-mod=readonly -modcacherw -buildvcs=false",
        "GOGC": "400",
        "GOMODCACHE": str(paths.cache("go", "modules")),
        "GOOS": "linux",
        "GOPATH": str(paths.cache("go")),
        "GOPROXY": proxies,
        "GOTOOLCHAIN": pins()["go"]["toolchain"],
        "GOWORK": "off",
    }
