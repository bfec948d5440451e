"""Programs built from Go modules: pinned ones from the module proxy, and bootgate's own."""

import hashlib
import json
import os
import re
import shutil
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


def identity(name: str) -> str:
    """Changes whenever what `programs(name)` builds would."""
    pin = _pin(name)
    lender = _pin(pin["libraries_of"])["sum"] if "libraries_of" in pin else None
    return _hash(json.dumps([pin, lender, _FLAGS, pins()["go"]["toolchain"]], sort_keys=True))


def programs(name: str, arch: str) -> Path:
    """The folder that holds the programs of the pinned module `name`."""
    pin = _pin(name)

    def build(folder: Path) -> None:
        with (
            events.span("step", f"build {name} {pin['version']}") as step,
            tempfile.TemporaryDirectory(dir=folder) as scratch,
        ):
            step.detail = "downloading"
            env = _environment(arch)
            source = _check_out(name, Path(scratch), env)
            if lender := pin.get("libraries_of"):
                # In one workspace both use one client-go, which is then compiled only once.
                _check_out(lender, Path(scratch), env)
                _go(["work", "init", name, lender], Path(scratch), env | {"GOWORK": ""})
                env["GOWORK"] = str(Path(scratch, "go.work"))
            _go(["list", *pin["programs"].values()], source, env)
            stamp = f"-X {pin['path']}/{pin['stamp']}={pin['version']}" if "stamp" in pin else ""
            step.detail = "waiting for the compiler"
            # One at a time, or each would compile the libraries that they share.
            with FileLock(paths.cache("go") / "compile.lock"):
                step.detail = "compiling"
                for program, package in pin["programs"].items():
                    _compile(source, package, folder / program, env, stamp)

    return store.cached("programs", f"{name}-{arch}-{identity(name)}", build)


def source_digest(source: Path) -> str:
    files = sorted(path for path in source.rglob("*") if path.suffix in (".go", ".mod"))
    used = [path for path in files if not path.name.endswith("_test.go")]
    return _hash(json.dumps([(str(p.relative_to(source)), store.file_digest(p)) for p in used]))


def local_program(source: Path, name: str, arch: str) -> Path:
    """Build the module in `source`, which may use the standard library alone."""
    key = _hash(json.dumps([source_digest(source), _FLAGS, pins()["go"]["toolchain"]]))

    def build(folder: Path) -> None:
        with events.span("step", f"build the {name}"):
            _compile(source, ".", folder / name, _environment(arch), "")

    return store.cached("programs", f"{name}-{arch}-{key}", build) / name


def _pin(name: str) -> dict[str, Any]:
    pin: dict[str, Any] = pins()["go"]["modules"][name]
    return pin


def _hash(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def _check_out(name: str, workspace: Path, env: dict[str, str]) -> Path:
    """A verified copy of a module. Its own go.sum then vouches for its libraries."""
    pin = _pin(name)
    module = f"{pin['path']}@{pin['version']}"
    found = json.loads(_go(["mod", "download", "-json", module], workspace, env))
    if found["Sum"] != pin["sum"]:
        raise HostError(f"{module} has checksum {found['Sum']}, but {pin['sum']} is pinned")
    source = Path(shutil.copytree(found["Dir"], workspace / name, copy_function=shutil.copyfile))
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
