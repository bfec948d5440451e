"""Run the bootgate command as a user would, with a cache and a folder of the test's own."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import leftovers

from bootgate.core.converge import Condition, Seen, converge

# Far beyond what any of them takes: this only ends a hang.
PATIENCE = 900
BUILT = ("go", "pod-images", "programs", "userland")


class Command:
    def __init__(self, argv, env, folder, stdin=subprocess.DEVNULL):
        self._log = Path(tempfile.mkdtemp(dir=folder)) / "output"
        self._folder = folder
        with self._log.open("wb") as log:
            self.process = subprocess.Popen(
                argv, env=env, cwd=folder, stdin=stdin, stdout=log, stderr=log
            )

    @property
    def output(self):
        return self._log.read_text()

    @property
    def report(self):
        return json.loads((self._folder / "results/report.json").read_text())

    def until(self, reached):
        """`reached` is something that it says, or a function."""

        def look():
            running = self.process.poll() is None
            ok = reached() if callable(reached) else reached in self.output
            assert ok or running, self.output
            return Seen(ok, self.output)

        converge(Condition(str(reached), look), timeout=PATIENCE)
        return self

    def exits(self, code, patience=PATIENCE):
        assert self.process.wait(patience) == code, self.output
        assert "Traceback" not in self.output, self.output
        return self


class Lab:
    def __init__(self, cache, folder, env=os.environ):
        self.cache, self.folder = cache, folder
        self.program = [sys.executable, "-m", "bootgate"]
        (cache / "tmp").mkdir(exist_ok=True)
        self.env = dict(env) | {
            "BOOTGATE_CACHE": str(cache),
            "BOOTGATE_IMAGE_SOURCE": "packages",
            "KUBECONFIG": str(cache / "tmp/kubeconfig"),
            "TMPDIR": str(cache / "tmp"),
        }
        self._commands = []
        self.write("one-node.yaml", "provider: kind\ncni: flannel\nworkers: 0\n")

    def write(self, name, text):
        (self.folder / name).write_text(text)
        return name

    def start(self, *words, program=None, **options):
        argv = [*map(str, [*(program or self.program), *words])]
        self._commands.append(Command(argv, self.env, self.folder, **options))
        return self._commands[-1]

    def has_a_node(self, cache=None):
        """True once a node's kubelet has been configured, in the private engine of that cache."""
        volumes = (cache or self.cache) / "engine/data/volumes"
        return any(volumes.glob("*/_data/lib/kubelet/config.yaml"))

    def left(self):
        """The processes, mounts and files that are still there."""
        files = [*self.cache.glob("clusters/*"), *self.cache.glob("tmp/*")]
        mounts = [
            line
            for line in Path("/proc/mounts").read_text().splitlines()
            if str(self.cache) in line
        ]
        return [*leftovers.processes(self.cache), *mounts, *files]

    def is_clean(self):
        return Condition("nothing is left", lambda: Seen(not (left := self.left()), str(left)))

    def close(self):
        for command in self._commands:
            command.process.kill()
            command.process.wait()
