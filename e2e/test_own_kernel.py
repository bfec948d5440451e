"""What a machine's own kernel was given before Kubernetes, it is given again at every boot."""

import pytest

from bootgate.testing import converge, faults

# systemd has applied these by the time that sshd takes a login.
SETTINGS = """
echo "swap: $(sed 1d /proc/swaps | cut -d ' ' -f 1)"
grep -s . /proc/sys/net/ipv4/ip_forward /proc/sys/net/bridge/bridge-nf-call-iptables; true
"""


@pytest.mark.stage("standalone")
@pytest.mark.needs("own-kernel", "reboot")
@pytest.mark.disruptive
def test_standalone_node_is_as_before_after_a_reboot(cluster, worker):
    """After a reboot, swap, modules and forwarding are as before, and static pods come back.

    `swapoff`, `modprobe` and `sysctl -w` last for one boot (kubernetes#50373).
    """
    pod = worker.static_pods.drop("echo-host.yaml")
    converge(pod.answers(), pod.is_running())
    old, before = pod.running()[0], worker.shell.run(SETTINGS).stdout.splitlines()

    faults.reboot(cluster, [worker])

    after = worker.shell.run(SETTINGS).stdout.splitlines()
    assert not set(before) - set(after), f"before the reboot: {before}; after it: {after}"
    converge(pod.is_running(other_than=old.id), pod.answers(), recovery="reboot with no API server")
