"""Kill containers and sandboxes; stop and restart units."""

from bootgate.core import events
from bootgate.core.converge import Condition, Seen, converge
from bootgate.core.errors import ClusterError
from bootgate.faults.base import Fault
from bootgate.node.runtime import Container, RuntimePod, Sandbox
from bootgate.node.units import Unit
from bootgate.workloads.node import Node


def kill_container(pod: RuntimePod, container: str | None = None) -> Container:
    """SIGKILL behind the runtime's back, as the OOM killer does. Gives the dead container."""
    running = pod.running(container)
    if not running:
        raise ClusterError(f"{pod} has no running container to kill")
    victim = running[0]

    def look() -> Seen:
        alive = victim.id in {each.id for each in pod.running()}
        return Seen(not alive, "running" if alive else "not running")

    with events.span(
        "fault", f"kill {victim.name} of {pod.name}", node=pod.runtime.node_name, harmless=True
    ):
        pod.runtime.kill("inspect", victim.id)
        converge(Condition(f"the runtime sees that {victim.id[:12]} was killed", look))
    return victim


def kill_sandbox(pod: RuntimePod) -> Sandbox:
    """SIGKILL the pause process. Gives the dead sandbox."""
    victim = pod.sandbox()

    def look() -> Seen:
        alive = victim.id in {each.id for each in pod.live_sandboxes()}
        return Seen(not alive, "live" if alive else "not live")

    with events.span(
        "fault", f"kill the sandbox of {pod.name}", node=pod.runtime.node_name, harmless=True
    ):
        pod.runtime.kill("inspectp", victim.id)
        converge(Condition(f"the runtime sees that sandbox {victim.id[:12]} was killed", look))
    return victim


def freeze(node: Node, *command: str) -> Fault:
    """SIGSTOP the processes that have exactly this command line; no supervisor notices that."""
    script = """for process in /proc/[0-9]*; do
        [ "$(tr '\\0' ' ' <"$process/cmdline")" != "$* " ] || echo "${process#/proc/}"
    done 2>/dev/null"""
    name = " ".join(command)
    if not (pids := node.shell.run(script, *command).stdout.split()):
        raise ClusterError(f"{node} runs no `{name}` to freeze")
    return stop_processes(node, f"freeze {name}", *pids)


def stop_processes(node: Node, name: str, *pids: str) -> Fault:
    def thaw() -> None:
        node.shell.run('kill -CONT "$@"', *pids, check=False)

    def look() -> Seen:
        states = node.shell.run('for pid; do grep ^State /proc/"$pid"/status; done', *pids).stdout
        return Seen(states.count("(stopped)") == len(pids), states.strip())

    fault = Fault(name, node.name, thaw)
    node.shell.run('kill -STOP "$@"', *pids)
    converge(Condition(f"process {' and '.join(pids)} on {node} is stopped", look))
    return fault


def restart_unit(unit: Unit) -> None:
    before = unit.pid
    with events.span("fault", f"restart {unit.name}", node=unit.node_name):
        unit.control("restart")
        converge(unit.is_running(other_than=before))


def stop_unit(unit: Unit) -> Fault:
    def start() -> None:
        unit.control("start")
        converge(unit.is_running())

    fault = Fault(f"stop {unit.name}", unit.node_name, start)
    unit.keep_stopped()
    if unit.pid:
        raise ClusterError(f"{unit} still runs after it was stopped")
    return fault
