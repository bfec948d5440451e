"""What network, storage and monitoring agents do to a node, with the rights that they have."""

import contextlib

import pytest
from apps import kubelet_folders, node_can, nonce, on_every_node

from bootgate.testing import CONTAINERD_SOCKET, ClusterError, converge, defer, each, expect

pytestmark = pytest.mark.overlap
# Those that every supported runtime knows: up to CAP_AUDIT_READ.
KNOWN_CAPABILITIES = (1 << 38) - 1
# A runtime gives a container its own in place of these.
OWN_DEVICES = {"console", "ptmx"}


def agents(cluster):
    folders = kubelet_folders(cluster)

    def start(node):
        paths = folders[node] | {"runtime": CONTAINERD_SOCKET}
        return cluster.start_pod("workloads/agents.yaml", node, **paths)

    return on_every_node(cluster, "agents", start)


@pytest.mark.canary("disposable")
def test_network_agent_configures_the_nodes_network(cluster):
    """With NET_ADMIN and NET_RAW it changes the node's links, and takes the iptables lock."""
    for pod in agents(cluster):
        agent = pod.container("network")

        for kind in ("net", "pid", "ipc"):
            nodes = pod.node.ask("link", 60, path=f"/proc/1/ns/{kind}")
            assert agent.ask("link", path=f"/proc/self/ns/{kind}") == nodes, f"in {agent}"
        expect(
            agent.can("configure a link"),
            agent.can("open a raw socket"),
            agent.can("open a packet socket"),
            agent.can("open a netfilter socket"),
            agent.can("open for writing", "/run/xtables.lock"),
        )


def test_exporter_reads_the_node_and_sees_new_mounts(cluster):
    """A non-root exporter reads /proc and /sys, and a later mount propagates into it."""
    for pod in agents(cluster):
        exporter, shell, word = pod.container("exporter"), pod.node.shell, nonce()
        folder = f"{cluster.kit.state_folder(pod.label)}/disk"

        defer(lambda shell=shell, folder=folder: shell.run('umount "$1"', folder, check=False))
        shell.run('mkdir "$1" && mount -t tmpfs -o size=1m "$2" "$1"', folder, word)

        expect(
            exporter.reads("/host/proc/meminfo", "MemAvailable"),
            exporter.reads("/host/proc/stat", "cpu0"),
            exporter.reads("/host/proc/net/dev", "lo:"),
            exporter.can("open", "/host/sys/class/net/lo/mtu"),
            exporter.can("open", "/host/root/etc"),
            exporter.reads("/proc/self/mounts", f"{word} /host/root/"),
        )


@pytest.mark.canary("disposable")
def test_log_collector_finds_and_reads_container_logs(cluster):
    """Root with no capability follows the links in /var/log/containers to a container's lines."""
    for pod in agents(cluster):
        collector, word = pod.container("collector"), nonce()
        converge(pod.is_running("network"))
        link = f"{pod.name}_{pod.namespace}_network-{pod.running('network')[0].id}.log"

        pod.container("network").say(word)

        converge(collector.reads(f"/var/log/containers/{link}", word), timeout=20)
        expect(collector.can("watch", "/var/log/containers"))


def test_agent_reaches_the_sockets_of_the_runtime_and_the_kubelet(cluster):
    """It lists containers through the CRI, and connects where device plugins and exporters do."""
    for pod in agents(cluster):
        collector = pod.container("collector")

        listed = collector.ask("containers", path="/run/runtime.sock")

        assert pod.name in {container["pod"] for container in listed}
        expect(
            collector.can("connect to", "/pod-resources/kubelet.sock"),
            collector.can("connect to", "/device-plugins/kubelet.sock"),
            collector.can("open", "/device-plugins"),
        )


@pytest.mark.canary("disposable")
def test_privileged_container_can_do_what_root_on_the_node_can(cluster):
    """It has the node's capabilities and devices, mounts, makes namespaces, and enters PID 1's."""
    for pod in agents(cluster):
        agent, node = pod.container("privileged"), pod.node
        bounds = node.shell.run("sed -n 's/^CapBnd://p' /proc/1/status").stdout
        devices = node.shell.run("cd /dev && find . -maxdepth 1 -type b -o -type c | cut -c 3-")

        nodes = int(bounds, 16) & KNOWN_CAPABILITIES
        expect(agent.has_capabilities(nodes, among=nodes))
        absent = set(devices.stdout.split()) - OWN_DEVICES - set(agent.names_in("/dev"))
        assert not absent, f"{agent} lacks the node's devices {sorted(absent)[:10]}"
        expect(
            agent.can("mount a file system in", "/"),
            agent.can("make namespaces"),
            agent.can("enter the mounts of PID 1"),
            agent.can("open for writing", "/proc/sys/net/ipv4/ip_forward"),
        )
        for ability in (("open", "/dev/kmsg"), ("make a BPF map",), ("use a keyring",)):
            if node_can(node, *ability):
                expect(agent.can(*ability))


@pytest.mark.smoke
def test_storage_driver_mounts_a_volume_for_a_pod(cluster):
    """A CSI driver registers, its mount propagates to the node and a pod, and is undone."""
    folders, driver = kubelet_folders(cluster), cluster.kit.allocate("bootgate")[0]
    cluster.apply("workloads/csi-driver.yaml", driver=driver)
    patch = {
        "containers": [{"name": "echo", "volumeMounts": [{"name": "data", "mountPath": "/data"}]}],
        "volumes": [{"name": "data", "csi": {"driver": driver}}],
    }

    def serve(node):
        root = folders[node]["kubelet"]
        defer(lambda: node.shell.run('rm -f "$1"', f"{root}/plugins_registry/{driver}.sock"))
        plugin = cluster.start_pod("workloads/csi-node.yaml", node, driver=driver, kubelet=root)
        converge(plugin.is_up(), plugin.journal.has("registered"))
        user = cluster.prepare_pod("echo.yaml", node, {"spec": patch})
        defer(lambda: release(user))
        user.create()
        converge(user.is_up())

        app = user.container()
        expect(
            app.reads("/data/volume", driver),
            app.can("keep data in", "/data"),
            app.can("run a script in", "/data"),
        )
        user.remove()
        converge(plugin.journal.has("unpublished"), cluster.status(user).is_absent())

    def release(user):
        """Before its driver goes, or it would stay for ever."""
        user.remove()
        with contextlib.suppress(ClusterError):
            converge(cluster.status(user).is_absent(), timeout=20)

    each(serve, cluster.nodes)
