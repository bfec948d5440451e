"""Faults that leave a node Ready, and break what workloads rely on."""

from bootgate.cluster.model import Cluster
from bootgate.core.converge import Condition, Seen
from bootgate.kube.errors import ApiError
from selftest.prove.model import Boot, fault
from selftest.prove.sabotage import nodes, signs

_ALONE = {"workers": 0}
_RUNTIME_PID = "$(systemctl show --property=MainPID --value containerd)"


def _kubelet_flag(flag: str) -> Boot:
    return Boot(_ALONE, f"echo 'KUBELET_EXTRA_ARGS={flag}' >/etc/default/kubelet")


def _unit_setting(setting: str, *units: str) -> Boot:
    folders = [f"/etc/systemd/system/{unit}.service.d" for unit in units]
    steps = (
        f"mkdir -p {at} && printf '[Service]\\n{setting}\\n' >{at}/site.conf" for at in folders
    )
    return Boot(_ALONE, "\n".join(steps))


@fault(
    "saboteur",
    "test_logs_show_what_a_container_wrote",
    "test_followed_logs_bring_each_new_line",
    "test_last_words_of_a_crashed_container_are_kept",
    "test_logs_go_on_after_rotation",
    "test_exec_gives_output_and_exit_code",
    "test_exec_gives_a_terminal",
    "test_attach_reaches_the_main_process",
    "test_port_forward_reaches_the_pod[pod]",
    boot=_kubelet_flag("--enable-debugging-handlers=false"),
)
def no_debug_handlers(cluster: Cluster) -> Condition:
    """The kubelet serves no logs, exec, attach or port-forward."""

    def look() -> Seen:
        try:
            cluster.api.ask_kubelet(cluster.control_plane.name, "runningpods/")
        except ApiError as refusal:
            return Seen(refusal.status == 405, str(refusal))
        return Seen(False, "it answers")

    return Condition("the kubelet refuses a debugging page", look)


@fault(
    "saboteur",
    "test_logs_show_what_a_container_wrote",
    "test_statistics_cover_the_node_and_each_container",
    "test_metrics_cover_each_container[cadvisor]",
    "test_pod_with_the_right_role_scrapes_every_kubelet",
    report="ksail#4322",
    boot=_kubelet_flag("--rotate-server-certificates=true"),
)
def no_serving_certificate(cluster: Cluster) -> Condition:
    """The kubelet asks for a serving certificate, and nobody approves it."""
    return signs.journal_says(cluster.control_plane, "kubelet", "no serving certificate available")


@fault(
    "saboteur",
    "test_node_port_answers_on_every_node",
    "test_node_port_answers_a_client_outside",
    boot=Boot(
        _ALONE,
        "cat >/etc/systemd/system/site-firewall.service <<'END'\n"
        "[Service]\nType=oneshot\nRemainAfterExit=yes\n"
        "ExecStart=iptables -w -t raw -I PREROUTING -p tcp --syn --dport 30000:32767 -j DROP\n"
        "[Install]\nWantedBy=multi-user.target\nEND\n"
        "systemctl enable site-firewall.service",
    ),
)
def node_ports_dropped(cluster: Cluster) -> Condition:
    """The image's firewall drops new connections to the NodePort range."""
    script = r"iptables-save -c -t raw | grep '^\[[1-9].* 30000:32767 '"
    return signs.prints("the rule has dropped packets", cluster.control_plane, script)


@fault(
    "saboteur",
    "test_storage_driver_mounts_a_volume_for_a_pod",
    report="kubespray#2624",
    boot=_unit_setting("MountFlags=slave", "containerd"),
)
def runtime_mountflags_slave(cluster: Cluster) -> Condition:
    """The runtime has a mount namespace of its own, from which no mount gets out."""
    script = f'readlink /proc/{_RUNTIME_PID}/ns/mnt | grep -vxF "$(readlink /proc/1/ns/mnt)"'
    return signs.prints("containerd's mounts are its own", cluster.control_plane, script)


@fault(
    "saboteur",
    "test_non_root_container_uses_the_files_that_the_node_made",
    report="kubernetes#80668",
    boot=_unit_setting("UMask=0027", "containerd", "kubelet"),
)
def strict_umask(cluster: Cluster) -> Condition:
    """The runtime and the kubelet make files that only root can read."""
    script = f"grep '^Umask.*0027' /proc/{_RUNTIME_PID}/status"
    return signs.prints("containerd runs with", cluster.control_plane, script)


@fault(
    "saboteur",
    "test_restricted_container_has_its_user_and_no_more",
    "test_ordinary_container_does_what_common_images_do",
    "test_ordinary_container_is_kept_from_the_node",
    "test_capabilities_are_those_that_were_named",
    "test_seccomp_profiles_are_applied",
    "test_pod_gets_its_sysctls_and_shares_its_processes",
    "test_debug_container_joins_a_running_one",
    "test_network_agent_configures_the_nodes_network",
    "test_privileged_container_can_do_what_root_on_the_node_can",
    "test_memory_limit_kills_its_container_and_no_other",
    "test_cpu_limits_and_requests_are_as_configured",
    "test_pid_limit_is_as_configured",
)
def container_settings_ignored(cluster: Cluster) -> Condition:
    """A container gets other rights and limits than those that its pod names."""
    nodes.wrap_runc(cluster.worker, "runc-ignores-settings")
    return nodes.has_acted("settings were changed", cluster.worker)


@fault(
    "saboteur",
    "test_empty_dir_holds_data_and_programs[root]",
    "test_config_map_and_secret_are_read_and_run[root]",
    "test_config_map_and_secret_follow_their_updates",
    "test_service_account_token_is_accepted",
    "test_sub_path_gives_one_part_of_a_volume[root]",
    "test_containers_share_volumes_and_memory",
    "test_fs_group_owns_the_volumes",
    "test_host_path_is_the_nodes_own_directory",
    "test_exporter_reads_the_node_and_sees_new_mounts",
    "test_log_collector_finds_and_reads_container_logs",
    "test_agent_reaches_the_sockets_of_the_runtime_and_the_kubelet",
)
def volumes_mishandled(cluster: Cluster) -> Condition:
    """Volumes are mounted with noexec, without their own options, or in the wrong place."""
    nodes.wrap_runc(cluster.worker, "runc-mishandles-mounts")
    return nodes.has_acted("mounts were changed", cluster.worker)


@fault("saboteur", "test_pod_that_outgrows_its_storage_limit_is_evicted")
def disk_use_not_counted(cluster: Cluster) -> Condition:
    """The runtime measures what containers have written once a day."""
    node, table = cluster.worker, '[plugins."io.containerd.grpc.v1.cri"]\n'

    def change(config: str) -> str:
        return config.replace(table, f"{table}  stats_collect_period = 86400\n")

    path = "/etc/containerd/config.toml"
    nodes.restart_around(node.containerd, lambda: nodes.edit(node, path, change))
    return signs.prints("it has", node, "containerd config dump | grep 'collect_period = 86400'")


@fault("saboteur", "test_host_port_leads_to_its_pod", "test_pod_reaches_a_server_outside")
def cluster_edge_closed(cluster: Cluster) -> Condition:
    """The worker forwards nothing between its pods and other addresses."""
    node, pods = cluster.worker, cluster.profile.pod_subnet
    for between in (f"-s {pods} ! -d {pods}", f"! -s {pods} -d {pods}"):
        nodes.add_rule(node, "mangle", f"FORWARD {between} -j DROP")
    script = r"iptables-save -c -t mangle | grep '^\[[1-9].*FORWARD.*DROP'"
    return signs.prints("the rules have dropped packets", node, script)


@fault(
    "behaviour",
    "test_cpu_limits_and_requests_are_as_configured",
    behaviour=["kubelet.cpuCFSQuota"],
    boot=_kubelet_flag("--cpu-cfs-quota=false"),
)
def cpu_limits_ignored(cluster: Cluster) -> Condition:
    """A container with a CPU limit gets no quota."""
    script = "tr '\\0' '\\n' </proc/$(pgrep -ox kubelet)/cmdline | grep cfs-quota=false"
    return signs.prints("the kubelet runs with", cluster.control_plane, script)


@fault(
    "behaviour",
    "test_ordinary_container_does_what_common_images_do",
    behaviour=["pod.rlimit.nofile.hard"],
    report="awslabs/amazon-eks-ami#234",
    boot=_unit_setting("LimitNOFILE=1024:4096", "containerd"),
)
def low_open_files(cluster: Cluster) -> Condition:
    """Containers may have 4096 open files at most."""
    script = f"grep 'open files.* 4096 ' /proc/{_RUNTIME_PID}/limits"
    return signs.prints("containerd runs with", cluster.control_plane, script)


@fault(
    "behaviour",
    "test_ordinary_container_does_what_common_images_do",
    behaviour=["kubelet.rotateCertificates", "flag.kubelet.root-dir"],
    report="kubespray#4081, k3s#840",
    boot=_kubelet_flag("--rotate-certificates=false --root-dir=/var/lib/agent"),
)
def kubelet_moved_and_never_renewed(cluster: Cluster) -> Condition:
    """The kubelet's folder is not where CSI drivers look, and its certificate will lapse."""
    return signs.prints("pods' files are in", cluster.control_plane, "ls -d /var/lib/agent/pods/*")
