"""A container gets the rights that its security context names: all of them, and no others."""

import json

import pytest
from apps import GROUP, OTHER_GROUP, USER, apps, kubelet_folders, node_can, on_every_node

from bootgate.testing import converge, defer, expect

pytestmark = pytest.mark.overlap
NET_ADMIN, NET_RAW = 1 << 12, 1 << 13
FILTERED = "2"
NO_CHROOT = {
    "defaultAction": "SCMP_ACT_ALLOW",
    "syscalls": [{"names": ["chroot"], "action": "SCMP_ACT_ERRNO"}],
}


def confined(cluster):
    folders = kubelet_folders(cluster)

    def start(node):
        profile = f"{cluster.kit.allocate('bootgate')[0]}.json"
        path = f"{folders[node]['kubelet']}/seccomp/{profile}"
        defer(lambda: node.shell.run('rm -f "$1"', path))
        node.shell.write(path, json.dumps(NO_CHROOT))
        return cluster.start_pod("workloads/confined.yaml", node, profile=profile)

    return on_every_node(cluster, "confined", start)


@pytest.mark.smoke
@pytest.mark.canary
def test_non_root_container_uses_the_files_that_the_node_made(cluster):
    """A non-root user reads /etc/hosts and resolv.conf, and opens the standard devices."""
    for pod in apps(cluster, "non-root"):
        main = pod.container()

        expect(
            main.reads("/etc/hosts", f"{pod.address}\t{pod.name}"),
            main.reads("/etc/hosts", "alias.example"),
            main.reads("/etc/hostname", pod.name),
            main.reads("/etc/resolv.conf", "nameserver"),
            main.can("open", "/dev/urandom"),
            *(main.can("open for writing", f"/dev/{name}") for name in ("null", "stdout")),
            main.can("open a terminal"),
        )


@pytest.mark.canary
def test_restricted_container_has_its_user_and_no_more(cluster):
    """It has its user and groups, no capability, no way to gain one, and a read-only root."""
    for pod in apps(cluster, "non-root"):
        main = pod.container()
        status = main.process_status()

        assert set(status["Uid"].split()) == {str(USER)}, f"in {main}"
        assert set(status["Gid"].split()) == {str(GROUP)}, f"in {main}"
        assert str(OTHER_GROUP) in status["Groups"].split(), f"in {main}"
        assert (int(status["CapBnd"], 16), status["NoNewPrivs"]) == (0, "1"), f"in {main}"
        root = [m.split() for m in main.read("/proc/self/mounts").splitlines()]
        assert [m[3][:2] for m in root if m[1] == "/"][-1] == "ro", f"the root of {main}"
        expect(main.cannot("become another user"), main.cannot("open a raw socket"))


@pytest.mark.canary
def test_ordinary_container_does_what_common_images_do(cluster):
    """Root in a container writes its root, drops to a user, and runs setuid and generated code."""
    for pod in apps(cluster):
        main = pod.container()

        expect(
            main.can("keep data in", "/"),
            main.can("run a script in", "/"),
            main.can("touch", "/probe"),
            main.can("give away a file in", "/"),
            main.can("become another user"),
            main.can("run a setuid program in", "/"),
            main.can("listen on port 80"),
            main.can("generate code"),
            main.can("open a routing socket"),
        )
        if node_can(pod.node, "open an IPv6 socket"):
            expect(main.can("open an IPv6 socket"))


@pytest.mark.canary
def test_ordinary_container_is_kept_from_the_node(cluster):
    """It has namespaces of its own, and can neither mount nor change the kernel's settings."""
    for pod in apps(cluster):
        main = pod.container()

        for kind in ("pid", "ipc", "net", "mnt", "uts"):
            own = main.ask("link", path=f"/proc/self/ns/{kind}")
            assert own != pod.node.ask("link", 60, path=f"/proc/1/ns/{kind}"), f"in {main}"
        expect(
            main.cannot("mount a file system in", "/"),
            main.cannot("configure a link"),
            main.cannot("open for writing", "/proc/sys/net/ipv4/ip_forward"),
        )


@pytest.mark.canary("disposable")
def test_capabilities_are_those_that_were_named(cluster):
    """With all dropped and two added, root has those two, and they work."""
    for pod in confined(cluster):
        few = pod.container("few-capabilities")

        expect(few.has_capabilities(NET_ADMIN | NET_RAW))
        expect(
            few.can("open a raw socket"),
            few.can("configure a link"),
            few.cannot("give away a file in", "/"),
        )


@pytest.mark.canary("disposable")
def test_seccomp_profiles_are_applied(cluster):
    """RuntimeDefault and a Localhost profile each deny their calls, and Unconfined denies none."""
    for pod in confined(cluster):
        default, own = pod.container("default-profile"), pod.container("own-profile")

        assert default.process_status()["Seccomp"] == FILTERED, f"in {default}"
        expect(
            default.cannot("use a keyring"),
            own.cannot("change its root"),
            own.can("keep data in", "/"),
        )
        if node_can(pod.node, "use a keyring"):
            expect(pod.container("few-capabilities").can("use a keyring"))


@pytest.mark.canary("disposable")
def test_pod_gets_its_sysctls_and_shares_its_processes(cluster):
    """Safe sysctls are set in the pod, and shareProcessNamespace joins its containers."""
    for pod in confined(cluster):
        one, other = pod.container("default-profile"), pod.container("own-profile")

        expect(
            one.reads("/proc/sys/net/ipv4/ip_local_port_range", "40000\t50000"),
            one.reads("/proc/sys/kernel/shm_rmid_forced", "1"),
        )
        processes = {each.ask("link", path="/proc/self/ns/pid") for each in (one, other)}
        assert len(processes) == 1, f"the containers of {pod} have {processes}"


@pytest.mark.needs(since="1.23")
@pytest.mark.canary
def test_debug_container_joins_a_running_one(cluster):
    """`kubectl debug --target` starts an ephemeral container that sees the target's processes."""
    pods = apps(cluster)
    for pod in pods:
        debug = {
            "name": "debug",
            "image": cluster.kit.image,
            "imagePullPolicy": "Never",
            "args": ["serve"],
            "targetContainerName": "main",
            "env": [{"name": "PROBE_CONTAINER", "value": "debug"}],
            "volumeMounts": [{"name": "probe-state", "mountPath": "/state"}],
            "securityContext": {"seLinuxOptions": {"type": "spc_t"}},
        }
        path = f"/api/v1/namespaces/{pod.namespace}/pods/{pod.name}/ephemeralcontainers"
        patch = {"spec": {"ephemeralContainers": [debug]}}
        cluster.api.request("PATCH", path, patch, "strategic-merge-patch+json")

    for pod in pods:
        converge(pod.container("debug").reads("/proc/1/cmdline", f"-port={pod.port}"))
