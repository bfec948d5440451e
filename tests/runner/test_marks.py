from types import SimpleNamespace

import pytest

from bootgate.config.versions import Version
from bootgate.core.errors import UsageError
from bootgate.runner import marks
from bootgate.runner.marks import Marks

KIND = SimpleNamespace(
    stage=None,
    nodes=["one"],
    version_of=lambda node: Version(1, 30, 2),
    features={"kind", "policy"},
    profile=SimpleNamespace(provider="kind", families=["ipv4"]),
    cni=SimpleNamespace(policy_gaps={}),
    provider=SimpleNamespace(stages=["no-cni"]),
)


def marked(*markers, name="test_it"):
    return "".join(f"@pytest.mark.{each}\n" for each in markers) + f"def {name}(worker): pass\n"


@pytest.mark.parametrize(
    ("suite", "chosen"),
    [("smoke", "unit smoke"), ("default", "unit smoke usual"), ("full", "unit smoke usual slow")],
)
def test_a_suite_selects_scenarios_and_leaves_other_tests_alone(collect, suite, chosen):
    source = marked("smoke", name="test_smoke") + marked(name="test_usual")
    source += marked("slow", name="test_slow") + "def test_unit(): pass"
    items = collect(source, f"--bootgate-suite={suite}")
    assert [item.name.removeprefix("test_") for item in items] == chosen.split()


def test_a_users_own_cluster_fixture_makes_no_scenario(collect):
    (item,) = collect("@pytest.fixture\ndef cluster(): pass\ndef test_it(cluster): pass")
    assert not marks.is_scenario(item)


def test_the_order_is_by_stage_with_what_disturbs_last(collect):
    wanted = [
        ["stage('standalone')"],
        ["stage(name='no-cni')", "overlap"],
        ["stage('no-cni')"],
        ["stage('no-cni')", "disruptive"],
        ["stage('no-cni', until='networked')"],
        ["overlap('a')"],
        ["overlap(wave='b')"],
        [],
        ["standing"],
        ["standing", "disruptive"],
        ["last"],
        ["disruptive"],
    ]
    items = collect("".join(marked(*each, name=f"test_{n}") for n, each in enumerate(wanted)))
    orders = [Marks.of(item).order for item in items]
    assert orders == sorted(set(orders))


@pytest.mark.parametrize(
    ("marker", "why"),
    [
        ("needs('policy', since=(1, 30), before='v1.31')", None),
        ("needs('ha')", "the profile has one control plane"),
        ("needs(since='1.30.3')", "it needs Kubernetes 1.30.3 or later"),
        ("needs(before=(1, 30))", "it is for Kubernetes before 1.30"),
        ("needs('kubeadm', why='my reason')", "my reason"),
        ("stage('standalone')", "kind cannot stop at the stage standalone; use a kubeadm profile"),
    ],
)
def test_what_cannot_run_is_ruled_out_with_a_reason(collect, marker, why):
    assert marks.ruled_out(*collect(marked(marker)), KIND) == why


def test_a_stage_that_a_named_cluster_has_passed_is_ruled_out(collect):
    named = SimpleNamespace(**vars(KIND) | {"stage": "networked"})
    assert "up --stage no-cni" in marks.too_late(*collect(marked("stage('no-cni')")), named)


@pytest.mark.parametrize(
    ("marker", "message"),
    [
        ("stage('nocni')", "did you mean no-cni"),
        ("stage", "missing 1 required"),
        ("stage('no-cni', untill='networked')", "untill"),
        ("stage('networked', until='no-cni')", "does not come after"),
        ("needs('ha', 'polcy')", "did you mean policy"),
        ("needs(since=1.30)", "not a version"),
        ("needs(from_=(1, 30))", "from_"),
        ("overlap(lng=True)", "lng"),
    ],
)
def test_a_misspelt_marker_is_refused(collect, marker, message):
    with pytest.raises(UsageError, match=f"test_it: .*{message}"):
        marks.ruled_out(*collect(marked(marker)), KIND)


@pytest.mark.parametrize(
    ("need", "runs"),
    [
        ("since='1.33'", False),
        ("since='1.32'", True),
        ("since='1.33', of='kubelet'", False),
        ("since='1.33', of='kube-apiserver'", True),
        ("since='1.33', of='kube-proxy'", True),
        ("before='1.34'", False),
        ("before='1.34', of='kube-proxy'", False),
    ],
)
def test_on_a_mixed_cluster_a_version_is_that_of_the_named_component(collect, need, runs):
    versions = {"control-plane": Version(1, 34, 3), "worker": Version(1, 32, 3)}
    mixed = {"nodes": [*versions], "control_planes": ["control-plane"], "version_of": versions.get}
    cluster = SimpleNamespace(**vars(KIND) | mixed, version=versions["control-plane"])
    (item,) = collect(marked(f"needs({need})"))
    assert (marks.ruled_out(item, cluster) is None) == runs
