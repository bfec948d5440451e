"""Which pods are a workload's."""

from types import SimpleNamespace

import pytest

from bootgate.kube.status import Workload


def pod(name, kind, owner, phase="Running"):
    owners = [{"kind": kind, "name": owner}]
    about = {"name": name, "labels": {"pod-template-hash": "5d"}, "ownerReferences": owners}
    return {"metadata": about, "status": {"phase": phase}}


@pytest.mark.parametrize(
    ("kind", "owner"),
    [("DaemonSet", ("DaemonSet", "agent")), ("Deployment", ("ReplicaSet", "agent-5d"))],
)
def test_workload_with_only_expressions_has_no_pod_of_another(kind, owner):
    selector = {"matchExpressions": [{"key": "app", "operator": "Exists"}]}
    pods = [pod("own", *owner), pod("ended", *owner, "Failed"), pod("dns", "ReplicaSet", "dns-5d")]
    api = SimpleNamespace(
        get=lambda *_: {"spec": {"selector": selector}}, items=lambda *_, **__: pods
    )

    assert Workload(kind, "kube-system", "agent").pods(api) == pods[:1]
