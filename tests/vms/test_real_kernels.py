"""A disk's own kernel: what it blocks is named, and the trials leave only modules behind."""

import pytest

from bootgate.machines.qemu import programs

pytestmark = [
    *(pytest.mark.real, pytest.mark.long, pytest.mark.vm),
    pytest.mark.skipif(bool(programs.obstacle()), reason="no virtual machines here"),
]
BLOCKS = """
printf 'blacklist wireguard\\ninstall ip_tunnel /bin/true\\n' >/usr/lib/modprobe.d/vendor.conf
rm /lib/modules/$(uname -r)/kernel/net/sched/sch_htb.ko*
"""
TRIALS = """
import pytest
from bootgate.testing import expect, kernel

# The kernel gives each namespace a tunl0 once ipip is loaded.
NETWORK = "ip -brief link | grep -v ^tunl0; tc qdisc show dev lo; nft --stateless list ruleset"
MODULES = "cut -d ' ' -f 1 /proc/modules | sort"

@pytest.mark.stage("standalone")
def test_trials(cluster, worker):
    network, modules = (worker.shell.run(each).stdout for each in (NETWORK, MODULES))
    kernel.record_abilities(cluster, worker, loading_modules=False)
    assert worker.shell.run(MODULES).stdout == modules
    kernel.record_abilities(cluster, worker, loading_modules=True)
    assert worker.shell.run(NETWORK).stdout == network
    expect(kernel.has_not_crashed(cluster, worker))

@pytest.mark.stage("standalone")
def test_log(cluster, worker):
    for line in (
        "watchdog: BUG: soft lockup - CPU#0 stuck for 22s! [billing:7]",
        "WARNING: CPU: 0 PID: 7 at net/core/dev.c:1 f+0x1/0x2",
        "BUG: kernel NULL pointer dereference, address: 0000000000000008",
        "RIP: 0010:f+0x1/0x2 [vendor]",
    ):
        worker.shell.run('echo "$1" >/dev/kmsg', line)
    expect(kernel.has_not_crashed(cluster, worker))
"""


def test_what_a_disk_blocks_and_logs_is_named(lab, plain):
    setup, tests = lab.write("setup.sh", BLOCKS), lab.write("test_own.py", TRIALS)

    run = lab.start(
        "run", "--profile=one.yaml", "--image", plain, "--node-setup", setup, "--", tests
    )

    report = run.exits(1).report
    trials, log, check = report["tests"]
    assert (trials["outcome"], log["outcome"]) == ("passed", "failed")
    assert (check["id"], check["outcome"]) == ("node-checks::kernel", "failed")
    assert "kernel-oops" in [each["id"] for each in report["findings"]]
    assert "NULL pointer dereference" in log["message"]
    assert "[vendor]" in log["message"]
    assert "billing" not in str(report)
    tried = {name.removeprefix("kernel."): each for name, each in report["tried"].items()}
    assert "vendor.conf:1: blacklist wireguard" in tried["link.wireguard"]["detail"]
    assert "ip_tunnel, which ipip depends on" in tried["link.ipip"]["detail"]
    assert "has lost its file" in tried["qdisc.htb"]["detail"]
    lacking = {name for name in tried if tried[name]["value"] != "works"}
    assert lacking == {"link.wireguard", "link.ipip", "qdisc.htb", "no-warnings"}


def test_a_machine_that_blocks_a_module_of_kube_proxys_fails_with_no_cluster(lab, plain):
    setup = lab.write("setup.sh", "echo 'install nf_nat /bin/true' >/etc/modprobe.d/site.conf")

    run = lab.start("run", "--profile=one.yaml", "--image", plain, "--node-setup", setup)

    report = run.exits(1).report
    assert report["findings"][0]["id"] == "kernel-feature-missing"
    assert "/etc/modprobe.d/site.conf:1: install nf_nat" in report["findings"][0]["summary"]
    assert "bootstrap" not in report["timings"]


def test_a_canary_has_its_own_kernel_tried_through_a_pod(lab, plain):
    lab.start("up", "--name=site", "--profile=one.yaml", "--image", plain).exits(0, patience=3600)
    try:
        lab.write("site.conf", lab.start("kubeconfig", "--name=site").exits(0).output)
        probe = lab.start("probe", "--save=probe.tar").exits(0).output.split()[-1]
        node = "bootgate-site-control-plane"
        words = ("--kubeconfig=site.conf", "--node", node, "--disposable", node)
        scale = f"--timeout-scale={10 if programs.kvm_lacks() else 1}"
        chosen = ("--", "-k", "test_kernel.py or finds_a_new_service")

        run = lab.start("canary", *words, "--probe-image", probe, scale, *chosen)

        report = run.exits(0, patience=3600).report
    finally:
        lab.start("down", "--name=site").process.wait()
    assert [each["outcome"] for each in report["tests"]] == ["passed"] * 4
    assert report["tried"]["kernel.link.wireguard"]["value"] == "works"
