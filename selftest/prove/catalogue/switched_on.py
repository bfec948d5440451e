"""Images that switch on a unit, a feature or a mirror which does not work."""

from bootgate.cluster.model import Cluster
from bootgate.core import scope
from bootgate.core.converge import Condition, Seen
from bootgate.inspection.subjects.files import KUBELET_CONFIG
from selftest.prove.model import Boot, fault
from selftest.prove.sabotage import nodes, signs

_ALONE = {"workers": 0}
_CONTAINERD = "/etc/containerd/config.toml"
_CRI = 'plugins."io.containerd.grpc.v1.cri"'
_MIRROR = f"""
printf '[{_CRI}.registry]\\nconfig_path = "/etc/containerd/certs.d"\\n' >>{_CONTAINERD}
mkdir -p /etc/containerd/certs.d/_default
echo '[host."http://127.0.0.1:5000"' >/etc/containerd/certs.d/_default/hosts.toml
"""
_MISPLACED = f"""
printf '[plugins."io.containerd.cri.v1.image".registry]\\nconfig_path = "/etc/mirrors"\\n' \\
    >>{_CONTAINERD}
"""
# A container node gets copies of these settings, with its host's values.
_PROTECTED = """
echo KUBELET_EXTRA_ARGS=--protect-kernel-defaults=true >/etc/default/kubelet
echo 'kernel.panic = 0' >/etc/sysctl.d/90-site.conf
"""


@fault(
    "field",
    "test_bootstrap_reaches_every_node",
    report="CIS benchmark 4.2.6, without its sysctls",
    causes=["kubelet-exits"],
    boot=Boot(_ALONE, _PROTECTED),
)
def kernel_defaults_not_set(cluster: Cluster) -> Condition:
    """The kubelet may not set the sysctls that it needs, and nothing else does."""
    return signs.journal_says(cluster.control_plane, "kubelet", "invalid kernel flag")


@fault("saboteur", "test_mirror_and_credential_settings_are_usable", boot=Boot(_ALONE, _MIRROR))
def mirror_file_unparsable(cluster: Cluster) -> Condition:
    """The hosts.toml of a registry mirror lacks a bracket, so containerd passes over it."""
    script = "crictl pull 127.0.0.1:1/absent; journalctl -u containerd -o cat | grep hosts.toml"
    return signs.prints("containerd says", cluster.worker, script)


@fault("saboteur", "test_mirror_and_credential_settings_are_usable", boot=Boot(_ALONE, _MISPLACED))
def registry_table_misspelt(cluster: Cluster) -> Condition:
    """The registry's folder is set in a table that no plugin of containerd reads."""
    return signs.prints(
        "the file has", cluster.worker, f"grep cri.v1.image.*registry {_CONTAINERD}"
    )


@fault("saboteur", "test_no_unit_of_the_image_has_failed")
def site_unit_fails(cluster: Cluster) -> Condition:
    """A unit of the image names a program that is not there."""
    node = cluster.worker
    scope.defer(lambda: node.shell.run("systemctl reset-failed site; systemctl daemon-reload"))
    nodes.add_file(node, "/etc/systemd/system/site.service", "[Service]\nExecStart=/opt/site\n")
    node.shell.run("systemctl daemon-reload; systemctl start site; true")
    return signs.journal_says(node, "site", "203/EXEC")


@fault("saboteur", "test_kubelet_and_runtime_start_all_their_features")
def graceful_shutdown_without_logind(cluster: Cluster) -> Condition:
    """The kubelet is to delay a shutdown for its pods, and logind is masked."""
    node = cluster.worker

    def change() -> None:
        scope.defer(lambda: node.shell.run("systemctl unmask systemd-logind"))
        node.shell.run("systemctl mask --now systemd-logind")
        nodes.edit_yaml(node, KUBELET_CONFIG, lambda c: c.update(shutdownGracePeriod="30s"))

    nodes.restart_around(node.kubelet, change)
    return signs.journal_says(node, "kubelet", "node shutdown manager")


@fault("saboteur", "test_every_runtime_handler_can_be_used")
def runtime_handler_lacks_its_program(cluster: Cluster) -> Condition:
    """containerd has a second runtime handler, whose program was not installed."""
    node, table = cluster.worker, f"{_CRI}.containerd.runtimes.gpu"
    handler = (
        f'[{table}]\nruntime_type = "io.containerd.runc.v2"\n'
        f'[{table}.options]\nBinaryName = "/usr/bin/gpu-runc"\n'
    )
    nodes.restart_around(
        node.containerd, lambda: nodes.edit(node, _CONTAINERD, lambda t: t + handler)
    )
    return signs.journal_says(node, "containerd", "gpu-runc: no such file")


@fault("saboteur", "test_node_pulls_an_image_and_runs_it")
def layers_cannot_be_unpacked(cluster: Cluster) -> Condition:
    """containerd prefers unpigz to its own code, and the image's unpigz does not run."""
    node, broken = cluster.worker, "#!/bin/sh\necho 'libz.so.1: not found' >&2\nexit 127\n"
    nodes.restart_around(
        node.containerd, lambda: nodes.add_file(node, "/usr/local/bin/unpigz", broken, 0o755)
    )
    return signs.journal_says(node, "containerd", "failed to extract layer")


@fault("saboteur", "test_pause_image_is_safe_from_garbage_collection")
def pause_image_not_pinned(cluster: Cluster) -> Condition:
    """The pause image is configured by its id, so containerd does not know to pin it."""
    node = cluster.worker
    name = node.runtime.config().sandbox_image
    image = node.runtime.query("inspecti", name)["status"]

    def change() -> None:
        nodes.edit(node, _CONTAINERD, lambda text: text.replace(name, image["id"][7:]))
        node.containerd.control("restart")
        unpin = 'for name; do ctr -n k8s.io images label "$name" io.cri-containerd.pinned=; done'
        node.shell.run(unpin, image["id"], *image["repoTags"])

    def look() -> Seen:
        pinned = node.runtime.query("inspecti", name)["status"].get("pinned")
        return Seen(not pinned, f"pinned: {pinned}")

    nodes.restart_around(node.containerd, change)
    return Condition("the kubelet is told that it may remove the pause image", look)
