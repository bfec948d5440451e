"""Diagnosis of evidence that real clusters gave."""

import importlib
import random
import re

import pytest
import recordings

from bootgate.core import paths
from bootgate.core.failure import Failure
from bootgate.inspection import diagnose
from bootgate.inspection.bundle import OpenFault
from bootgate.inspection.diagnosis.case import Case
from bootgate.inspection.rule import CATALOG, RULES

WORKER, PLANE = "bootgate-lab-worker", "bootgate-lab-control-plane"
# By recording: the first finding, its node, and what it must say.
EXPECTED = {
    "agent-removes-logs": ("pod-logs-deleted", WORKER, "/echo/0.log"),
    "graceful-shutdown-without-logind": ("feature-not-started", WORKER, "node shutdown manager"),
    "layers-cannot-be-unpacked": ("pull-fails", WORKER, "libz.so.1: not found"),
    "enabled-unit-lacks-its-program": (
        "unit-failed",
        PLANE,
        "/usr/local/bin/node-problem-detector",
    ),
    "kill-mode-ignored": ("restart-stops-pods", PLANE, "Unknown key 'KillMode' in section [Unit]"),
    "kubelet-folder-read-only": ("folder-read-only", PLANE, "/var/lib/kubelet is mounted"),
    "site-unit-fails": ("unit-failed", WORKER, "/etc/systemd/system/site.service"),
    "api-port-refused": ("firewall-drops", WORKER, "--dport 6443 -j REJECT"),
    "binding-deleted": ("permission-missing", None, "kube-system:coredns"),
    "blackhole-route": ("route-wrong", PLANE, "blackhole 10.244.1.0/25"),
    "bridge-removed": ("cni-plugin-missing", WORKER, "/opt/cni/bin/bridge"),
    "cleaner-deletes-pod-logs": ("job-interferes", PLANE, "/etc/systemd/system/tidy.service:3"),
    "data-disk-second-boot": ("unit-failed", WORKER, "/etc/systemd/system/second-disk.service"),
    "kubelet-stays-down": ("unit-not-running", PLANE, "20-runtime.conf:2"),
    "conflist-cut": ("cni-config-invalid", WORKER, "10-flannel.conflist"),
    "etcd-peers-closed": ("firewall-drops", "bootgate-lab-new-control-plane", "firewall.service:"),
    "etcd-stopped": ("process-stopped", PLANE, "etcd"),
    "etcd-unknown-flag": ("static-pod-exits", PLANE, "etcd.yaml:33: - --snapshot-interval"),
    "firewall-drops-ipv6": ("firewall-drops", PLANE, "ip6tables-nft"),
    "node-ports-dropped": ("firewall-drops", PLANE, "/etc/host-firewall.sh:2"),
    "protect-kernel-defaults": ("kubelet-exits", PLANE, "/etc/default/kubelet:1"),
    "strict-umask": ("unit-confined", PLANE, "60-baseline.conf:2 sets UMask=0027"),
    "flannel-wrong-link": ("addon-exits", WORKER, "Failed to find interface"),
    "kubelet-on-cgroupfs": ("cgroup-driver-mismatch", PLANE, "cgroupDriver: cgroupfs"),
    "pause-image-absent": ("pause-image-missing", PLANE, "localhost/pause:3.6"),
    "pod-lost-its-route": ("pod-route-missing", WORKER, "no default route"),
    "pods-masqueraded": ("sender-rewritten", PLANE, "-A POSTROUTING -s 10.244.0.0/16"),
    "cri-plugin-off": ("cri-disabled", PLANE, "config.toml:1: disabled_plugins"),
    "kubelet-bad-drop-in": ("kubelet-exits", WORKER, "90-x.conf:2: ExecStartPre=/bin/false"),
    "hook-after-runtime-start": ("restart-stops-pods", WORKER, "tidy.conf:2: ExecStartPost"),
    "kubelet-hook-kills-pods": ("restart-stops-pods", WORKER, "50-local.conf:2: ExecStartPre"),
    "kubelet-unknown-flag": ("kubelet-exits", WORKER, "/etc/default/kubelet:1"),
    "leases-leaked": ("addresses-exhausted", WORKER, "only 2 of the 253"),
    "legacy-rule-drops-dns": ("firewall-drops", WORKER, "iptables-legacy, table mangle"),
    "manifest-names-account": ("manifest-needs-api", PLANE, "serviceAccountName"),
    "manifest-of-wrong-kind": ("manifest-invalid", PLANE, "kind Pods"),
    "mirror-file-unparsable": ("pull-settings-invalid", PLANE, "certs.d/_default/hosts.toml"),
    "no-debug-handlers": ("kubelet-feature-off", PLANE, "/etc/default/kubelet:1"),
    "no-serving-certificate": ("serving-certificate-pending", PLANE, "/etc/default/kubelet:1"),
    "nftables-policy-drops": ("firewall-drops", WORKER, "table inet guard"),
    "runc-removed": ("program-missing", WORKER, "runc"),
    "runtime-refuses-a-restart": ("container-not-created", WORKER, "OCI runtime create failed"),
    "runtime-mountflags-slave": ("unit-confined", PLANE, "sets MountFlags=slave"),
    "scheduler-wrong-port": ("pod-not-scheduled", PLANE, ":6444"),
    "state-files-emptied": ("cni-state-corrupt", WORKER, "/var/lib/cni/flannel"),
    "status-not-accepted": ("unknown", WORKER, "Failed to update status for pod"),
    "unknown-snapshotter": ("cri-plugin-failed", WORKER, "zfs"),
    "uplink-mtu-lowered": ("mtu-mismatch", WORKER, "1150 at most"),
}
HEALTHY = recordings.names("healthy-*")


@pytest.mark.parametrize("name", sorted({*recordings.names()} - {*HEALTHY}))
def test_cause_comes_first(name):
    id_, node, words = EXPECTED[name]

    first, *_ = diagnose(recordings.load(name))

    assert (first.id, first.node, first.consequence_of) == (id_, node, None)
    assert words in " ".join((first.summary, *first.evidence))


@pytest.mark.parametrize("name", sorted(EXPECTED))
@pytest.mark.parametrize("words", ["", f"logs restart dial 10.0.0.1:6443 mount tls 405 {PLANE}"])
def test_wording_of_the_failure_changes_no_diagnosis(name, words):
    def without_the_quote(bundle):
        return [
            each.model_copy(update={"evidence": []}) if each.id == "unknown" else each
            for each in diagnose(bundle)
        ]

    reworded = recordings.load(name)
    reworded.about.failure = words

    assert without_the_quote(reworded) == without_the_quote(recordings.load(name))


@pytest.mark.parametrize("name", ["kill-mode-ignored", "hook-after-runtime-start"])
def test_job_that_could_kill_is_not_blamed_for_what_a_restart_did(name):
    bundle = recordings.load(name)
    bundle.files[f"nodes/{PLANE}/site/etc/cron.hourly/watch"] = "check || pkill -x kubelet\n"

    found = [each.id for each in diagnose(bundle)]

    assert found[0] == "restart-stops-pods"
    assert "job-interferes" not in found


def test_job_that_kills_explains_no_container_that_exits_by_itself():
    bundle = recordings.load("hook-after-runtime-start")
    del bundle.files[f"nodes/{WORKER}/site/etc/systemd/system/containerd.service.d/tidy.conf"]

    found = {each.id: each for each in diagnose(bundle)}

    assert "job-interferes" in found
    assert "code 1:" in found["addon-exits"].summary
    assert found["addon-exits"].consequence_of is None


def test_what_follows_from_a_cause_is_marked_so():
    first, *rest = diagnose(recordings.load("blackhole-route"))

    assert {"cross-node-traffic-fails", "dns-fails"} <= {each.id for each in rest}
    assert {each.consequence_of for each in rest} == {first.id}


@pytest.mark.parametrize("name", HEALTHY)
def test_healthy_cluster_has_no_finding(name):
    bundle = recordings.load(name)
    for rule in (each for each in RULES if not each.only_before_boot):
        assert {observation.role for observation in rule.apply(Case(bundle))} <= {"suspect"}
    assert diagnose(bundle) == []


@pytest.mark.parametrize("name", HEALTHY)
def test_evidence_that_is_missing_never_ends_a_wait(name):
    chance = random.Random(7)
    for _ in range(12):
        bundle = recordings.load(name)
        collectors = {re.sub(r"(/files|/logs)/.*", r"\1", path) for path in bundle.files}
        lost = tuple(each for each in sorted(collectors) if chance.random() < 0.3)
        bundle.files = {p: text for p, text in bundle.files.items() if not p.startswith(lost)}
        bundle.about.gaps = dict.fromkeys(lost, "no answer in time")

        assert [str(each) for each in diagnose(bundle) if each.permanent] == []


def test_damaged_evidence_is_never_called_healthy():
    bundle = recordings.load("healthy-kind-flannel")
    bundle.files["api/nodes.json"] = '[{"metadata": 5'

    (only,) = diagnose(bundle)

    assert (only.id, only.summary) == ("unknown", "part of the evidence is damaged")


def test_evidence_of_any_shape_raises_nothing():
    chance, shapes = random.Random(7), ["", "null", "[5]", '{"items": [{}]}', "a b c d e f g"]
    for _ in range(15):
        bundle = recordings.load("healthy-kind-calico")
        bundle.files |= {p: chance.choice(shapes) for p in chance.sample(sorted(bundle.files), 30)}

        assert {each.id for each in diagnose(bundle)} <= CATALOG.keys()


def test_failure_with_no_broken_layer_is_unknown():
    bundle = recordings.load("healthy-kind-flannel")
    bundle.about.failed = Failure(nodes=(WORKER,))

    (only,) = diagnose(bundle)

    assert (only.id, only.node, only.permanent) == ("unknown", WORKER, False)


@pytest.mark.parametrize(("faulted", "found"), [(WORKER, []), (PLANE, ["cni-plugin-missing"])])
def test_node_on_which_a_test_holds_a_fault_is_not_blamed(faulted, found):
    bundle = recordings.load("bridge-removed")
    bundle.about.failed, bundle.about.faults = None, [OpenFault(name="any", node=faulted)]

    assert [each.id for each in diagnose(bundle)] == found


def test_while_a_cluster_settles_only_permanent_causes_count():
    lasting, passing = map(recordings.load, ("runc-removed", "scheduler-wrong-port"))
    lasting.about.settling = passing.about.settling = True

    assert diagnose(lasting)[0].ends_the_wait
    assert diagnose(passing) == []


def test_every_id_is_given_by_some_rule_and_every_rule_gives_known_ids():
    # It defines the gate's findings, and diagnosis alone does not load it.
    importlib.import_module("bootgate.inspection.diagnosis.baseline")
    package = paths.DATA / "src/bootgate"
    code = "".join(
        each.read_text()
        for each in (*package.glob("inspection/**/*.py"), *package.glob("gate/*.py"))
    )
    made = re.findall(
        r'\b(?:cause|symptom|suspect|found|wrong|observation)\)?\(\s*"([\w-]+)"', code
    )

    assert {*made} <= CATALOG.keys()
    assert [id_ for id_ in CATALOG if f'"{id_}"' not in code and id_ != "unknown"] == []
