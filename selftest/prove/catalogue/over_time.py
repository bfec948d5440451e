"""Images that boot, and fail later: after a crash or a reboot, by a timer, or under load."""

from bootgate.cluster.model import Cluster
from bootgate.core import scope
from bootgate.core.converge import Condition
from bootgate.inspection.subjects.files import KUBELET_CONFIG
from selftest.prove.model import Boot, fault
from selftest.prove.sabotage import nodes, signs

_ALONE = {"workers": 0}
_JOBS = "test_scheduled_jobs_do_pods_no_harm"
_BOUND = r"""printf '[Unit]\nBindsTo=containerd.service\n[Service]\nRestart=on-failure\n' \
    >/etc/systemd/system/kubelet.service.d/20-runtime.conf"""


def _agent(cluster: Cluster, round_: str) -> Condition:
    """A daemon on the worker that does this again and again. What it prints is the sign."""
    node = cluster.worker
    scope.defer(lambda: node.unit("site-agent").control("stop"))
    # A file, since systemd would expand the script's variables.
    nodes.add_file(node, "/run/site-agent", f"while sleep 5; do\n{round_}\ndone\n")
    node.shell.run("systemd-run --collect --unit=site-agent sh /run/site-agent")
    run = node.unit("site-agent").show("InvocationID")["InvocationID"]
    said = 'journalctl --quiet --output=cat _SYSTEMD_INVOCATION_ID="$1"'
    return signs.prints("the agent has acted", node, said, run)


@fault(
    "saboteur",
    _JOBS,
    report="kubernetes#107243",
    boot=Boot(_ALONE, nodes.script("image-sweeps-logs")),
)
def cleaner_deletes_pod_logs(cluster: Cluster) -> Condition:
    """A daily job deletes idle log files, those of running pods among them."""
    return signs.journal_says(cluster.worker, "tidy", "Finished")


@fault("field", _JOBS, causes=["job-interferes"], boot=Boot(_ALONE, nodes.script("image-has-cron")))
def cron_job_needs_its_table(cluster: Cluster) -> Condition:
    """A cron job deletes pods' logs, given the PATH, SHELL, HOME and input that its table sets."""
    return signs.prints("the job has deleted", cluster.worker, "cat /srv/sweep/deleted")


@fault("field", _JOBS, causes=["job-cannot-run"])
def timer_lacks_its_program(cluster: Cluster) -> Condition:
    """A weekly timer starts a unit whose program is not there."""
    node, units = cluster.worker, "/etc/systemd/system"
    scope.defer(lambda: node.shell.run("systemctl stop renew.timer; systemctl daemon-reload"))
    nodes.add_file(node, f"{units}/renew.service", "[Service]\nExecStart=/opt/renew\n")
    nodes.add_file(node, f"{units}/renew.timer", "[Timer]\nOnActiveSec=7d\n")
    node.shell.run("systemctl daemon-reload; systemctl start renew.timer")
    return signs.journal_says(node, "renew", "203/EXEC")


@fault(
    "saboteur",
    _JOBS,
    report="spatiumddi/spatiumddi#382",
    boot=Boot(script=nodes.script("image-reloads-firewall")),
)
def firewall_reload_flushes(cluster: Cluster) -> Condition:
    """Each reload of the node's firewall erases the rules of kube-proxy and the CNI."""
    script = "journalctl --quiet --output=cat --unit=firewall | grep Finished | sed 1d"
    return signs.prints("the firewall was applied again", cluster.worker, script)


@fault(
    "saboteur",
    "test_nothing_has_failed_after_a_reboot[worker-clean]",
    report="Azure/AgentBaker#9200",
    boot=Boot(script=nodes.script("image-moves-kubelet-folder")),
)
def data_disk_second_boot(cluster: Cluster) -> Condition:
    """The unit that moves the kubelet's folder works once, and the kubelet requires it."""
    script = "systemctl is-failed second-disk | grep -x failed"
    return signs.prints("after the reboot, the unit has", cluster.worker, script)


@fault(
    "saboteur",
    "test_node_recovers_from_a_killed_daemon[containerd]",
    report="bottlerocket-os/bottlerocket#4721",
    boot=Boot(_ALONE, _BOUND),
)
def kubelet_stays_down(cluster: Cluster) -> Condition:
    """The kubelet stops when containerd crashes, and is not started with it."""
    return signs.journal_says(cluster.worker, "containerd", "status=9/KILL")


@fault("saboteur", "test_node_recovers_from_a_crash_loop[kubelet]")
def kubelet_given_up_on(cluster: Cluster) -> Condition:
    """systemd starts the kubelet at most three times in ten minutes."""
    nodes.add_drop_in(cluster.worker, "kubelet", "StartLimitInterval=10min\nStartLimitBurst=3")
    return signs.journal_says(cluster.worker, "kubelet", "repeated too quickly")


@fault("saboteur", "test_pods_outlast_a_restart_of_the_other_daemons", spoils=True)
def runtime_tied_to_journald(cluster: Cluster) -> Condition:
    """containerd restarts with journald, and takes its containers with it."""
    tie = "KillMode=control-group\n[Unit]\nPartOf=systemd-journald.service"
    nodes.add_drop_in(cluster.worker, "containerd", tie)
    return signs.journal_says(cluster.worker, "containerd", "Stopping containerd")


@fault("saboteur", "test_standing_pods_had_unbroken_traffic")
def traffic_dropped_now_and_then(cluster: Cluster) -> Condition:
    """An agent keeps the worker's pods from the Services for ten seconds in fifteen."""
    rule = f"PREROUTING -t raw -d {cluster.profile.service_subnet} -j DROP"
    scope.defer(lambda: cluster.worker.shell.run(f"iptables -w -D {rule}", check=False))
    return _agent(cluster, f"iptables -w -I {rule}; sleep 10; iptables -w -D {rule}; echo dropped")


@fault("saboteur", "test_standing_pods_keep_their_logs")
def agent_removes_logs(cluster: Cluster) -> Condition:
    """An agent deletes each pod's log once it has sent it on."""
    return _agent(cluster, "find /var/log/pods/bootgate-* -name '*.log' -print -delete 2>&-")


@fault("saboteur", "test_standing_pods_were_never_restarted")
def agent_stops_containers(cluster: Cluster) -> Condition:
    """An agent stops, once, each container that it does not know."""
    unknown = "crictl ps --name '^echo$' | awk 'NR > 1 && / echo +0 / { print $1 }'"
    return _agent(cluster, f"for id in $({unknown}); do crictl stop $id; done")


@fault("saboteur", "test_node_runs_as_many_pods_as_it_offers", spoils=True)
def fewer_addresses_than_pods(cluster: Cluster) -> Condition:
    """The worker offers room for 16 pods, and has addresses for fewer."""
    node = cluster.worker
    nodes.restart_around(
        node.kubelet, lambda: nodes.edit_yaml(node, KUBELET_CONFIG, lambda c: c.update(maxPods=16))
    )
    cluster.resident(node)
    taken = [str(each) for each in cluster.cni.ranges(cluster.api, node)[0].hosts()][10:]
    node.shell.run('cd /var/lib/cni/networks/*/ && for a; do echo taken >"$a"; done', *taken)
    return signs.journal_says(node, "containerd", "no IP addresses available")
