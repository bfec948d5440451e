"""Watchdogs, jobs and services of the image's that do harm or nothing, and a hasty shutdown."""

from bootgate.cluster.model import Cluster
from bootgate.core import scope
from bootgate.core.converge import Condition, converge
from bootgate.inspection.subjects.files import KUBELET_CONFIG
from bootgate.workloads.node import Node
from selftest.prove.model import fault
from selftest.prove.sabotage import nodes, signs

_HUNG = "test_watchdog_heals_a_hung_daemon_and_harms_no_pod[kubelet]"
_ENABLED = "test_all_that_the_image_enables_can_be_triggered"
_UNITS = "/etc/systemd/system"
_ASK = "curl --noproxy '*' -sfo /dev/null http://127.0.0.1:10248/healthz"


def _watch(node: Node, round_: str) -> None:
    script = f"#!/bin/sh\nwhile sleep 2; do\n{round_}\ndone\n"
    nodes.add_file(node, "/usr/local/bin/monitor", script, 0o755)
    nodes.start_service(node, "monitor", "ExecStart=/usr/local/bin/monitor")


def _enable(node: Node, name: str, text: str) -> None:
    scope.defer(lambda: node.shell.run("systemctl daemon-reload"))
    nodes.add_file(node, f"{_UNITS}/{name}", f"{text}\n[Install]\nWantedBy=multi-user.target\n")
    scope.defer(lambda: node.shell.run('systemctl disable --now "$1"', name))
    node.shell.run('systemctl enable --now "$1"', name)


@fault("field", _HUNG, report="gardener#7252", causes=["job-interferes"])
def watchdog_kills_by_arguments(cluster: Cluster) -> Condition:
    """A watchdog ends a hung kubelet, and each pod with the kubelet's folder as an argument."""
    # Without its rest, it could go on killing a kubelet that is slow to start.
    _watch(cluster.worker, f"{_ASK} -m 5 || {{ pkill -e -f /var/lib/kubelet/; sleep 20; }}")
    return signs.journal_says(cluster.worker, "monitor", "killed")


@fault("field", _HUNG, causes=["watchdog-does-not-heal"])
def watchdog_hangs_too(cluster: Cluster) -> Condition:
    """A watchdog's question, in a file that it sources, has no timeout and hangs too."""
    question = f"ask() {{ {_ASK} -w 'it took %{{time_total}}\\n'; }}\n"
    nodes.add_file(cluster.worker, "/etc/monitor-functions", question)
    _watch(cluster.worker, ". /etc/monitor-functions; ask || systemctl restart kubelet")
    return signs.journal_says(cluster.worker, "monitor", r"it took [0-9]{2,}\.")


@fault("field", _ENABLED, causes=["job-cannot-run"])
def timer_has_no_first_run(cluster: Cluster) -> Condition:
    """A timer counts from the last run of its service, which nothing starts for the first time."""
    node = cluster.worker
    nodes.add_file(node, f"{_UNITS}/prune.service", "[Service]\nExecStart=/bin/true\n")
    _enable(node, "prune.timer", "[Timer]\nOnUnitActiveSec=1h")
    return signs.prints("it has", node, "systemctl show -p SubState prune.timer | grep elapsed")


@fault("field", _ENABLED, causes=["job-cannot-run"])
def check_waits_for_another_runtime(cluster: Cluster) -> Condition:
    """A health check runs only where Docker is installed."""
    unit = "[Unit]\nConditionPathExists=/usr/bin/dockerd\n[Service]\nExecStart=/bin/true"
    _enable(cluster.worker, "health.service", unit)
    return signs.journal_says(cluster.worker, "health", "skipped")


@fault("field", _ENABLED, causes=["job-cannot-run"])
def cron_is_not_installed(cluster: Cluster) -> Condition:
    """The image has a table for cron and a file for logrotate, and neither program."""
    node = cluster.worker
    nodes.add_file(node, "/etc/cron.d/renew", "0 4 * * * root true\n")
    nodes.add_file(node, "/etc/logrotate.d/agent", "/var/log/agent.log {\n}\n")
    return signs.prints("there is", node, "command -v cron logrotate >/dev/null || echo neither")


@fault(
    "field",
    "test_pods_outlast_a_restart_of_the_other_daemons",
    causes=["job-interferes"],
    spoils=True,
)
def agent_closes_forwarding_as_it_stops(cluster: Cluster) -> Condition:
    """A service leaves the node dropping what it should forward, once it has been restarted."""
    stop = "ExecStopPost=iptables -w -I FORWARD -j DROP"
    nodes.start_service(cluster.worker, "vpn", f"ExecStart=sleep infinity\n{stop}")
    return signs.prints("the node has", cluster.worker, "iptables -S | grep 'FORWARD -j DROP'")


@fault(
    "field",
    "test_shutdown_gives_pods_their_signal_and_time_in_order",
    causes=["shutdown-not-graceful"],
    spoils=True,
)
def logind_does_not_wait(cluster: Cluster) -> Condition:
    """Once the kubelet has its lock, a file that sorts last has logind wait for two seconds."""
    node = cluster.worker
    periods = {"shutdownGracePeriod": "20s", "shutdownGracePeriodCriticalPods": "8s"}
    nodes.restart_around(
        node.kubelet, lambda: nodes.edit_yaml(node, KUBELET_CONFIG, lambda c: c.update(periods))
    )
    converge(signs.prints("it has its lock", node, "systemd-inhibit --list | grep kubelet"))
    nodes.add_file(node, "/etc/systemd/logind.conf.d/site.conf", "[Login]\nInhibitDelayMaxSec=2\n")
    node.shell.run("systemctl kill --signal=HUP systemd-logind")
    return signs.journal_says(node, "kubelet", "InhibitDelayMaxSec")
