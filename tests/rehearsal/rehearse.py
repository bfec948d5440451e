"""Run bootgate as its users do: python tests/rehearsal/rehearse.py docker|podman [STEP]...

Root only sets the scene. The steps run in a fresh copy of this checkout, as an ordinary user with
a fresh home, on an engine that is theirs, with every image pulled by digest through a mirror.
A step is a shell command, or a workflow's job such as `nightly/plan`.
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "support"))

import local_registry
import stand_ins
import users_engines
import yaml

from bootgate.artifacts import system
from bootgate.core import process

ROOT = Path(__file__).parents[2]
# No account has it, so it owns nothing else on this machine.
USER = 61234
STEPS = ["make install", ".venv/bin/bootgate doctor", "make smoke"]
# How this host reaches its package registries.
INHERITED = re.compile(r"(?i).*_proxy|PIP_.*|CONDA_CHANNEL_ALIAS|GOPROXY|SSL_CERT_.*|.*_CA_BUNDLE")


def commands(step):
    if not re.fullmatch(r"[\w-]+/[\w-]+", step):
        return [step]
    name, job = step.split("/")
    workflow = yaml.safe_load((ROOT / f".github/workflows/{name}.yml").read_text())
    return [
        "make install",
        *(each["run"] for each in workflow["jobs"][job]["steps"] if "run" in each),
    ]


def copy_checkout(target, mirror, digests):
    listed = process.run(["git", "ls-files", "-coz", "--exclude-standard"], cwd=ROOT, timeout=60)
    for name in filter(lambda name: (ROOT / name).is_file(), listed.stdout.split("\0")):
        (target / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, target / name)
    pins = target / "clusters/versions.yaml"
    for upstream, stand_in in digests.items():
        pins.write_text(pins.read_text().replace(upstream, stand_in))
    for profile in [*target.glob("clusters/k*.yaml"), *target.glob("examples/*/profile.yaml")]:
        profile.write_text(f"{profile.read_text()}registryMirror: http://{mirror}\n")


def environment(home):
    return {name: value for name, value in os.environ.items() if INHERITED.fullmatch(name)} | {
        "HOME": str(home),
        "LANG": "C.UTF-8",
        "CI": "true",
        "CELL": os.environ.get("CELL", "kind-flannel-1.34"),
        "SHARD": os.environ.get("SHARD", ""),
        "GITHUB_OUTPUT": str(home / "output"),
        "GITHUB_STEP_SUMMARY": str(home / "summary"),
    }


def account(top):
    """A command prefix under which the user has a name and subordinate ids, as on a runner."""
    ids = "rehearsal:1000000:65536\n"
    entry = f"rehearsal:x:{USER}:{USER}::{top / 'home'}:/bin/sh\n"
    for name, line in (("passwd", entry), ("subuid", ids), ("subgid", ids)):
        (top / name).write_text(Path("/etc", name).read_text() + line)
    bind = 'for f in passwd subuid subgid; do mount --bind "$0/$f" "/etc/$f"; done; exec "$@"'
    become = ["setpriv", f"--reuid={USER}", f"--regid={USER}", "--clear-groups"]
    return ["unshare", "--mount", "sh", "-ec", bind, top, *become]


def rehearse(engine, steps):
    with ExitStack() as stack:
        # Not in the cache, which the user may be unable to reach.
        top = Path(stack.enter_context(tempfile.TemporaryDirectory(dir="/var/tmp")))
        top.chmod(0o755)
        storage, digests = stand_ins.stocked()
        (top / "storage").symlink_to(storage)
        mirror = stack.enter_context(local_registry.running(top))
        checkout = top / "home/bootgate"
        copy_checkout(checkout, mirror, digests)
        process.run(["chown", "-R", f"{USER}:{USER}", top / "home"], timeout=60)
        env = environment(top / "home")
        env |= stack.enter_context(users_engines.running(engine, top, USER))
        system.require("uidmap", purpose="The rehearsal")
        become = account(top)
        for command in (each for step in steps for each in commands(step)):
            print(f"$ {command}", flush=True)
            argv = [*become, "bash", "-eo", "pipefail", "-c", command]
            if code := subprocess.call(argv, cwd=checkout, env=env):
                if (checkout / "results").exists():
                    kept = ROOT / f"results/rehearsal-{engine}"
                    shutil.copytree(checkout / "results", kept, dirs_exist_ok=True)
                    print(f"The reports are in {kept}")
                return code
    return 0


if __name__ == "__main__":
    if len(sys.argv) < 2 or sys.argv[1] not in users_engines.ENGINES or os.geteuid():
        sys.exit(__doc__)
    sys.exit(rehearse(sys.argv[1], sys.argv[2:] or STEPS))
