"""Run the pinned helm, apart from the user's repositories, plugins and kubeconfig."""

import json
import os
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

from bootgate.artifacts import conda
from bootgate.artifacts.images.builder import scratch_folder
from bootgate.config import userfile
from bootgate.core import process

PACKAGE = "kubernetes-helm"


def run(
    *words: str | Path,
    timeout: float,
    values: Sequence[Path] = (),
    kubeconfig: str = "",
    post_render: Sequence[str] = (),
    watch: Callable[[], None] | None = None,
) -> process.Result:
    """`post_render` are the arguments for `adapt`, through which the objects then pass."""
    argv = [conda.package(PACKAGE) / "bin/helm", *words]
    with scratch_folder() as folder:
        (folder / "kubeconfig").touch(0o600)
        (folder / "kubeconfig").write_text(kubeconfig)
        for number, file in enumerate(values):
            # helm itself reads few encodings, and takes a comma in a name for two files.
            name = f"{number}-{file.name.replace(',', '_')}"
            (folder / name).write_text(userfile.read_text(file), encoding="utf-8")
            argv.append(f"--values={name}")
        if post_render:
            _write_plugin(folder / "plugins/adapt", post_render)
            argv.append("--post-renderer=adapt")
        env = {name: value for name, value in os.environ.items() if not name.startswith("HELM_")}
        env |= {f"HELM_{kind}_HOME": str(folder) for kind in ("CACHE", "CONFIG", "DATA")}
        env |= {"KUBECONFIG": str(folder / "kubeconfig"), "KUBECACHEDIR": str(folder)}
        return process.run(argv, timeout=timeout, check=False, env=env, cwd=folder, watch=watch)


def complaint(done: process.Result) -> str:
    lines = (line.strip() for line in done.stderr.splitlines())
    said = " ".join(line for line in lines if not line.startswith(("level=", "Use --debug")))
    return said.removeprefix("Error: ").strip()[:600]


def _write_plugin(folder: Path, arguments: Sequence[str]) -> None:
    command = {"command": sys.executable, "args": ["-m", "bootgate.addons.adapt", *arguments]}
    plugin = {"apiVersion": "v1", "type": "postrenderer/v1", "name": "adapt", "version": "1.0.0"}
    runtime = {"runtime": "subprocess", "runtimeConfig": {"platformCommand": [command]}}
    folder.mkdir(parents=True)
    (folder / "plugin.yaml").write_text(json.dumps(plugin | runtime))
