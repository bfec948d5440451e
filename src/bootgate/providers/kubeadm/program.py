"""Run kubeadm on a node. A wait watches it, so that it can be cut short; no secret gets out."""

import re

from bootgate.core import events, process, scope
from bootgate.core.converge import Condition, Seen, converge
from bootgate.core.errors import ClusterError, HostError
from bootgate.providers.kubeadm.config import PATCHES, Config, Invitation
from bootgate.workloads.node import Node

LOG = "/var/lib/bootgate/kubeadm.log"
# Where a node has the kubeadm that it must use in place of its own.
LENT = "/var/lib/bootgate/lent"
_CONFIG = "/var/lib/bootgate/kubeadm.yaml"
# Past kubeadm's own limits, so that its explanation comes first. It may also have images to pull.
_SECONDS = 600
# A host's reset ends the process by this number. The configuration holds the secrets.
_SCRIPT = f"""
mkdir -p /var/lib/bootgate
umask 077; cat > {_CONFIG}; : > {LOG}; umask 022
[ ! -s {_CONFIG} ] || set -- "$@" --config={_CONFIG}
PATH={LENT}:$IMAGE_PATH kubeadm "$@" >> {LOG} 2>&1 </dev/null &
echo $! > /run/bootgate-kubeadm.pid
wait $!; code=$?
rm -f {_CONFIG} /run/bootgate-kubeadm.pid
cat {LOG}; exit $code
"""
_SECRET = re.compile(r"\b[a-z0-9]{6}\.[a-z0-9]{16}\b|(?<![:/])\b[0-9a-f]{64}\b")
_NEWER_FORMAT = re.compile("configuration file uses an old API spec")
_NOISE = re.compile(r"^(I\d{4} |To see the stack trace|\[(certs|kubeconfig)\] (Gen|Writ|Using))")


class Failed(ClusterError):
    def __init__(self, what: str, output: str) -> None:
        lines = [line for line in output.splitlines() if line.strip() and not _NOISE.match(line)]
        super().__init__(f"{what} failed:\n" + "\n".join(lines)[-2500:])
        self.output = output


def redact(text: str) -> str:
    return _SECRET.sub("[secret]", text)


def run(node: Node, command: str, config: str, *flags: str) -> str:
    """`command` is such as "init phase preflight", and `config` may be empty. Gives the output."""
    what = f"kubeadm {command} on {node}"
    with events.span("step", f"kubeadm {command}", node=node.name):
        running = scope.background(
            lambda: node.shell.run(
                _SCRIPT,
                *(*command.split(), *flags),
                stdin=config.encode(),
                timeout=_SECONDS + 30,
                check=False,
            )
        )

        def look() -> Seen:
            if running.done():
                return Seen(True, "it has")
            said = (node.shell.read(LOG) or b"").decode(errors="replace").strip()
            return Seen(False, redact(said.rpartition("\n")[2]) or "no output")

        converge(Condition(f"{what} has ended", look), timeout=_SECONDS)
        done: process.Result = running.result()
        output = redact(done.stdout + done.stderr)
        if not done.ok:
            if _NEWER_FORMAT.search(output):
                raise HostError(f"bootgate is too old for the kubeadm on {node}:\n{output[-600:]}")
            raise Failed(what, output)
    return output


def renew_controller_manager(node: Node, config: str, *flags: str) -> None:
    """Write its manifest from `config`, which must change it, and wait for the new pod."""
    manager = node.component("kube-controller-manager")
    before = manager.sandbox().uid
    run(node, "init phase control-plane controller-manager", config, *flags)
    converge(manager.has_one_live_sandbox(uid_other_than=before), manager.is_running())


def send_patches(node: Node, config: Config) -> None:
    for name, text in config.own.patches.items():
        node.shell.write(f"{PATCHES}/{name}", text)


def invite(control_plane: Node) -> Invitation:
    """A new token, which outlives the longest join and little more."""
    script = 'kubeadm token create --ttl=1h --print-join-command --kubeconfig="$1"'
    done = control_plane.shell.run(script, "/etc/kubernetes/admin.conf", timeout=90, check=False)
    found = re.search(r"join (\S+) +--token (\S+) .*(sha256:\w+)", done.stdout, re.DOTALL)
    if not (done.ok and found):
        raise Failed(f"kubeadm token create on {control_plane}", redact(done.stdout + done.stderr))
    return Invitation(*found.groups())
