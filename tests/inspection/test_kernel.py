"""Why a kernel refuses a trial, who needs it, and what its log comes to.

module_loading.txt is what a virtual machine with Debian 13 told, after sch_htb was deleted.
"""

from pathlib import Path
from types import SimpleNamespace

import pytest

from bootgate.cni import CNIS
from bootgate.inspection import kernel_trials
from bootgate.inspection.live.session import LiveDiagnosis
from bootgate.inspection.snapshot import take
from bootgate.inspection.subject import Target
from bootgate.inspection.subjects import kernel

LOADING = Path(__file__).with_name("module_loading.txt").read_text()
NAT, FILE = "iptables.target.DNAT", "setting /etc/modprobe.d/a.conf:3:"


@pytest.mark.parametrize(
    ("trial", "change", "said"),
    [
        (NAT, "", None),
        (NAT, f"{FILE}blacklist xt-nat", "xt_nat is blocked by /etc/modprobe.d/a.conf:3"),
        (NAT, f"{FILE}  install\tnf_conntrack /bin/true", "nf_conntrack, which xt_nat depends on,"),
        (NAT, f"{FILE}blacklist nf_nat\n{FILE}install x_tables :", "install x_tables"),
        (NAT, f"{FILE}install nf_nat modprobe --ignore-install nf_nat", None),
        (NAT, f"{FILE}blacklist xt_nat2", None),
        ("ipvs.rr", f"{FILE}blacklist ip_vs", "blacklist ip_vs"),
        ("network.ipv6", f"{FILE}blacklist ipv6", None),
        (NAT, " module_blacklist=sctp,nf-nat", "boot argument module_blacklist"),
        (NAT, " modprobe.blacklist=xt_nat", "boot argument modprobe.blacklist"),
        ("cgroup.memory", " cgroup_disable=cpuset,memory", "cgroup_disable=memory"),
        ("qdisc.htb", "", "sch_htb has lost its file, /lib/modules/6.12"),
        ("link.vrf", "", "has no module vrf"),
    ],
)
def test_what_keeps_a_module_out_is_named(trial, change, said):
    is_argument = change.startswith(" ")
    loading = LOADING.replace("115200", f"115200{change}") if is_argument else LOADING + change

    first = next(kernel.obstacles(trial, loading), None)

    assert said in first.why if said else first is None


def test_a_locked_kernel_and_one_without_its_modules_are_told_apart():
    locked = LOADING.replace("locked 0", "locked 1\nlocker /etc/sysctl.d/lock.conf:1")
    bare = LOADING[LOADING.index("release ") :]

    assert next(kernel.obstacles(NAT, locked)).file == "/etc/sysctl.d/lock.conf"
    assert "/lib/modules has none for 6.12" in next(kernel.obstacles(NAT, bare)).why


@pytest.mark.parametrize("mode", ["iptables", "ipvs", "nftables", "none"])
@pytest.mark.parametrize("cni", CNIS)
@pytest.mark.parametrize("legacy", [False, True])
def test_a_cluster_needs_only_known_trials_of_its_own_back_end(mode, cni, legacy):
    of_cni = CNIS[cni].traits.kernel_trials

    needs = kernel_trials.needs(mode, cni, of_cni, ("ipv4", "ipv6"), legacy=legacy)

    assert needs.keys() <= kernel_trials.TRIALS.keys()
    assert ("ip6tables.legacy.nat" in needs) == (legacy and mode in ("iptables", "ipvs"))
    assert mode != "nftables" or not [name for name in needs if name.startswith("ip")]


def log_of(lines, taint=0):
    node = SimpleNamespace(ask=lambda *_, **__: lines)
    target = Target("n", None, SimpleNamespace(features={"own-kernel"}, node=lambda _: node))
    target.output = lambda _: str(taint)
    return take(target, [kernel.KernelLog])[kernel.KernelLog]


@pytest.mark.parametrize(
    ("line", "kind"),
    [
        ("BUG: Bad page state in process billing  pfn:1a2b", "crashes"),
        ("BUG: scheduling while atomic: billing/12/0x00000002", "crashes"),
        ("kernel BUG at mm/slub.c:379!", "crashes"),
        ("Internal error: Oops: 96000004 [#1] SMP", "crashes"),
        ("watchdog: BUG: soft lockup - CPU#1 stuck for 26s! [billing:812]", "stalls"),
        ("BUG: workqueue lockup - pool cpus=0 node=0 flags=0x0 nice=0 stuck for 41s!", "stalls"),
        ("INFO: task billing:812 blocked for more than 120 seconds.", "stalls"),
        ("WARNING: CPU: 1 PID: 0 at net/sched/sch_generic.c:477 dev_watchdog+0x2/0x3", "stalls"),
        ("WARNING: net/core/dev.c:12 at f+0x1/0x2, CPU#0: billing/812", "warnings"),
        ("EXT4-fs error (device vda1): ext4_lookup:1855: inode #2: comm billing: bad", "warnings"),
    ],
)
def test_only_a_crash_fails_and_no_process_is_named(line, kind):
    log = log_of([line])

    assert [name for name in ("crashes", "stalls", "warnings") if getattr(log, name)] == [kind]
    assert "billing" not in str(log.messages)


def test_an_oops_that_has_left_the_log_shows_in_the_taint():
    assert log_of([], taint=128 | 4096).crashes
    assert not log_of([], taint=4096).crashes


def test_a_shared_kernel_is_asked_nothing():
    target = Target("n", None, SimpleNamespace(features=()))

    taken = take(target, [kernel.KernelLog, kernel.KernelNeeds])

    assert (taken[kernel.KernelLog].messages, taken[kernel.KernelNeeds].lacks) == ([], {})
    assert kernel.attempt(target, ["link.veth"]) == {}


def test_without_loading_anything_a_module_is_there_if_it_is_loaded_or_nothing_blocks_it():
    target = Target("n", None)
    blocked = f"{LOADING}{FILE}blacklist geneve\n{FILE}blacklist wireguard\n"
    target.output = lambda script, *modules: blocked if modules else "geneve\n"

    found = kernel.foresee(target)

    assert [found[name] for name in ("geneve", "xt_nat", "ipv6")] == [None] * 3
    assert found["wireguard"].file == "/etc/modprobe.d/a.conf"


def test_an_oops_between_tests_fails_the_node_check_even_if_a_reboot_clears_the_log(monkeypatch):
    log = ["kernel BUG at mm/slub.c:379!"]
    node = SimpleNamespace(name="n", shell=None, ask=lambda *_, **__: log)
    cluster = SimpleNamespace(nodes=[node], features={"own-kernel"}, node=lambda _: node)
    monkeypatch.setattr(Target, "output", lambda *_: "0")
    diagnosis = LiveDiagnosis(lambda: cluster, None)

    for _ in range(2):
        diagnosis.read_kernel_logs()
    log.clear()
    diagnosis.read_kernel_logs()

    (check,) = diagnosis.failed_checks()
    assert (check.id, check.message.count("mm/slub.c")) == ("node-checks::kernel", 1)
    assert [each.id for each in diagnosis.findings] == ["kernel-oops"]
