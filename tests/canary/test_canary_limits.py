"""What keeps a canary run from other workloads, and from blaming a node for what it is not."""

import json
import os
import subprocess
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import MagicMock

import pytest
from kubernetes import client

from bootgate.cluster.canary import fence
from bootgate.config.canary import Canary, Visit
from bootgate.config.profile import Profile
from bootgate.core import redact
from bootgate.core.errors import HostError
from bootgate.inspection import compare, snapshot
from bootgate.inspection.behaviour.areas import AREAS
from bootgate.inspection.canary import evidence, readings, record
from bootgate.inspection.rule import CATALOG
from bootgate.report.behaviour import Area
from bootgate.runner import canary

VISIT = Visit(Canary(Path("k"), "new", "old"), "run-1", "uid", "probe", ("ipv4",))
# They tell of other workloads, of a control plane or of bootgate's own guard, or no area uses them.
LEFT_OUT = {
    *("given", "gates.json", "control-plane.json", "from-outside.json"),
    *("stopped.txt", "daemons.txt"),
}


class Cluster:
    """As much of one as generalising a node's record takes."""

    def __init__(self, name, address, cidr, cores, memory):
        self.worker = SimpleNamespace(name=name)
        self.facts = {name: SimpleNamespace(names=[f"{name}.internal"])}
        self.node_object = {
            "metadata": {"name": name},
            "spec": {"podCIDRs": [cidr], "providerID": f"aws:///a/i-{name}"},
            "status": {
                "addresses": [{"address": address}],
                "capacity": {"cpu": cores, "memory": memory},
            },
        }


@pytest.mark.parametrize(
    ("method", "path"),
    [
        ("GET", "/api/v1/pods"),
        ("GET", "/api/v1/namespaces/kube-system/pods/coredns/log"),
        ("GET", "/api/v1/namespaces/bootgate-canary-2/secrets"),
        ("GET", "/api/v1/namespaces/bootgate-canary/pods/../../default/pods"),
        ("GET", "/api/v1/nodes/third"),
        ("GET", "/api/v1/nodes/new/proxy/stats/summary"),
        ("PATCH", "/api/v1/nodes/new"),
        ("DELETE", "/api/v1/namespaces/bootgate-canary"),
        ("DELETE", "/api/v1/namespaces/bootgate-canary/pods/.."),
        ("PATCH", "/apis/storage.k8s.io/v1/csidrivers/x"),
    ],
)
def test_api_refuses_what_lies_outside_the_namespace(method, path):
    with pytest.raises(HostError, match="stays in its namespace"):
        fence.FencedApi(SimpleNamespace(), VISIT).request(method, path)


@pytest.mark.parametrize(
    "status",
    [
        {"phase": "Failed", "reason": "OutOfcpu"},
        {"containerStatuses": [{"state": {"waiting": {"reason": "ImagePullBackOff"}}}]},
    ],
)
def test_pod_with_no_room_or_no_image_is_not_the_nodes_fault(status):
    with pytest.raises(HostError):
        fence.require_its_chance({"spec": {"nodeName": "new"}, "status": status})


def test_typed_client_is_not_offered():
    with pytest.raises(HostError, match="stays in its namespace"):
        client.CoreV1Api(fence.FencedApi(SimpleNamespace(), VISIT).client).list_node()


def test_pod_that_made_way_for_others_is_not_the_nodes_fault():
    api = fence.FencedApi(SimpleNamespace(), VISIT)
    api._applied.add("ours")

    def check(uid, reason, message):
        about = {"uid": uid, "name": "echo"}
        api.items = lambda *_: [{"involvedObject": about, "reason": reason, "message": message}]
        api.require_pods_were_spared()

    check("ours", "Evicted", 'Usage of EmptyDir volume "data" exceeds the limit "1Mi". ')
    check("of-an-earlier-run", "Preempted", "Preempted by pod 1 on node new")
    for event in ("Preempted", "by pod 1"), ("Evicted", "The node was low on resource: memory."):
        with pytest.raises(HostError, match="had to make way"):
            check("ours", *event)


def test_only_a_test_with_its_own_mark_runs_and_one_that_disturbs_needs_a_disposable_node(pytester):
    items = pytester.getitems("""
        import pytest
        def test_unmarked(): pass
        @pytest.mark.canary
        class TestAll:
            def test_in_a_marked_class(self): pass
        @pytest.mark.canary
        def test_safe(): pass
        @pytest.mark.canary
        @pytest.mark.disruptive
        def test_disruptive(): pass
        @pytest.mark.canary("disposable")
        def test_changing(): pass
        @pytest.mark.canary("dispsable")
        def test_misspelt(): pass
    """)

    def taken(**state):
        cluster = SimpleNamespace(visit=VISIT, **state)
        return {item.name for item in items if not canary.ruled_out(item, cluster)}

    assert taken(features=set(), lacking={"disposable": "no"}) == {"test_safe"}
    assert taken(features={"disposable"}, lacking={}) == {
        *("test_safe", "test_disruptive", "test_changing")
    }


def test_each_reading_of_a_compared_area_is_taken_or_knowingly_left_out():
    subjects = [each for recipe in record.areas().values() for each in recipe.subjects]

    assert {each.name for each in snapshot.readings(subjects)} - readings.TAKEN == LEFT_OUT
    assert record.areas().keys() <= AREAS.keys()
    assert CATALOG.keys() >= evidence.FINDINGS


def test_firewall_leaves_the_node_without_the_clusters_rules_or_any_comment(tmp_path):
    saved = """*filter
:KUBE-SVC-X - [0:0]
[1:2] -A KUBE-SVC-X -m comment --comment "shop/payroll -> 10.0.0.9" -j KUBE-SEP-Y
[1:2] -A AWS-SNAT-CHAIN-0 -j SNAT --to-source 10.0.0.5
[1:2] -A FORWARD -i cali12ab -j ACCEPT
[1:2] -A INPUT -p tcp --dport 10250 -m comment --comment "for \\"payroll\\" on kube" -j DROP
"""
    (program := tmp_path / "iptables-nft-save").write_text(f"#!/bin/sh\ncat <<'END'\n{saved}END")
    program.chmod(0o755)
    script = readings.INSTEAD["firewall/iptables-nft.txt"]

    shown = subprocess.check_output(
        ["sh", "-c", script], env={"PATH": f"{tmp_path}:{os.defpath}"}, text=True
    )

    assert shown == "*filter\n[1:2] -A INPUT -p tcp --dport 10250 -j DROP\n"


def test_bundle_has_no_secret_of_a_file_wherever_it_turns_up(monkeypatch):
    monkeypatch.setattr(redact, "_learnt", set())
    secret = "hunter2-Zq81xVw4"
    # The file that names it as a secret comes last.
    stored = {
        "journal.txt": f"agent: the server refused {secret} again",
        "units.json": json.dumps([{"status": f"sent {secret}"}]),
        "cut-short.json": f'{{"status": "sent {secret} and',
        "files/etc/agent.conf": f"password = {secret}\n",
    }
    taken = SimpleNamespace(stored=stored, gaps={"links.txt": f"it said {secret}"})
    monkeypatch.setattr(snapshot, "take", lambda *_: taken)
    cluster = MagicMock(
        visit=VISIT, version="1.34.3", profile=Profile.model_construct(cni="custom")
    )
    cluster.worker.name, cluster.worker.address = "new", "10.0.0.12"
    cluster.api.items.return_value = []
    cluster.api.warnings.return_value = [{"message": f"the hook printed {secret}"}]
    cluster.api.get.return_value = {
        "metadata": {"name": "new", "creationTimestamp": "", "labels": {"team": "payroll"}},
        "status": {"images": [{"names": ["shop/payroll"]}]},
    }

    bundle = evidence.examine(cluster, f"a test saw {secret}")

    whole = json.dumps(bundle.files) + bundle.about.model_dump_json()
    assert secret not in whole
    assert "payroll" not in whole
    assert bundle.files["nodes/new/journal.txt"] == f"agent: the server refused {redact.MASK} again"
    assert {f"nodes/new/{name}" for name in stored} <= bundle.files.keys()


def test_nodes_that_differ_in_name_address_pool_and_size_compare_equal():
    def recorded(name, address, cidr, cores, more=(), memory="7700Mi"):
        cluster = Cluster(name, address, cidr, cores, memory)
        flags = f'--node-labels="pool={name}" --node-ip {address} --tls-cert={name}.internal --v=2'
        areas = {
            "host": Area(values={"cores": str(cores), "memory": "8Gi", "capabilities": "all"}),
            "flag": Area(values={"kubelet.all": record.general(cluster, flags)}),
            "kubelet": Area(values={"maxPods": str(15 * cores), **dict(more)}),
            "node": Area(values={"label.pool": name, f"taint.{name}": "NoSchedule"}),
            "firewall": Area(values={f"iptables -d {cidr[:-4]}7/32 -j ACCEPT": "present"}),
        }
        record.fit(cluster, areas)
        return {"worker": areas}

    def blocking(new):
        old = recorded("old", "10.0.0.1", "10.1.1.0/24", 4)
        record.match_sizes(old["worker"], new["worker"])
        return [each.name for each in compare.differences(old, new) if each.needs_acceptance]

    assert not blocking(recorded("new", "10.0.0.12", "10.1.2.0/24", 2))
    assert blocking(recorded("new", "10.0.0.12", "10.1.2.0/24", 2, {"readOnlyPort": "10255"})) == [
        "kubelet.readOnlyPort"
    ]
    fewer = ("new", "10.0.0.12", "10.1.2.0/24", 4, {"maxPods": "20"})
    assert not blocking(recorded(*fewer, memory="3800Mi"))
    assert blocking(recorded(*fewer, memory="7500Mi")) == ["kubelet.maxPods"]
