"""`bootgate canary` in clusters that plain kind and plain kubeadm have made."""

import json
import subprocess
import tarfile
from contextlib import ExitStack, contextmanager

import local_registry
import plain_cluster
import pytest
import yaml
from lab import Command

from bootgate.cluster.canary import probe_image
from bootgate.core.converge import Condition, Seen, converge, sparingly

pytestmark = [pytest.mark.real, pytest.mark.long]
QUICK = ("--", "-k", "test_bootstrap")
# In the name, the arguments, the environment, the log, a volume and a Service of a workload.
THEIRS = "payroll"
WORKLOAD = """
apiVersion: v1
kind: Pod
metadata: {name: payroll-NODE, labels: {app: payroll}}
spec:
  nodeName: NODE
  hostNetwork: true
  tolerations: [{operator: Exists}]
  terminationGracePeriodSeconds: 0
  volumes: [{name: payroll, hostPath: {path: /srv/payroll, type: DirectoryOrCreate}}]
  containers:
    - name: payroll
      image: IMAGE
      command: [sh, -c, "mkdir -pm 777 /data/payroll; echo payroll; sleep 3600; echo payroll"]
      env: [{name: PAYROLL, value: payroll}]
      volumeMounts: [{name: payroll, mountPath: /data}]
---
apiVersion: v1
kind: Service
metadata: {name: payroll}
spec: {selector: {app: payroll}, ports: [{port: 80}]}
"""
DEFECTS = """
echo 'KUBELET_EXTRA_ARGS=--anonymous-auth=true --authorization-mode=AlwaysAllow' \
    >/etc/default/kubelet
printf '[Service]\\nExecStart=/opt/absent\\n[Install]\\nWantedBy=multi-user.target\\n' \
    >/etc/systemd/system/shipper.service
echo 'ALL ALL=(ALL) NOPASSWD: ALL' >/etc/sudoers.d/everyone
iptables -A INPUT -p tcp --dport 9100 -j DROP
systemctl daemon-reload; systemctl enable --now shipper; systemctl restart kubelet
"""
REPAIRS = """
echo 'KUBELET_EXTRA_ARGS=' >/etc/default/kubelet
systemctl disable shipper; rm /etc/systemd/system/shipper.service /etc/sudoers.d/everyone
iptables -D INPUT -p tcp --dport 9100 -j DROP
systemctl daemon-reload; systemctl reset-failed; systemctl restart kubelet
"""


@pytest.fixture(scope="module", params=["kind", "kubeadm"])
def plain(request, tmp_path_factory):
    with plain_cluster.made_by(request.param, tmp_path_factory.mktemp("plain")) as made:
        yield made


@pytest.fixture
def canary(plain, tmp_path):
    def start(*words, kubeconfig=plain.kubeconfig, node=plain.new):
        argv = [*plain.bootgate, "canary", f"--kubeconfig={kubeconfig}", f"--node={node}", *words]
        return Command(argv, plain.engine.env, tmp_path)

    return start


@contextmanager
def applied(plain, manifest):
    plain.kubectl("apply -f -", manifest.encode())
    try:
        yield
    finally:
        plain.kubectl("delete --wait=false --ignore-not-found -f -", manifest.encode())


@contextmanager
def workload_on(plain, node):
    image = plain.kubectl("-n kube-system get ds kube-proxy -o jsonpath={..image}")
    with applied(plain, WORKLOAD.replace("NODE", node).replace("IMAGE", image)):
        plain.kubectl(f"wait --for=condition=Ready pod/payroll-{node}")
        yield


def state(plain):
    kinds = "ns,clusterroles,clusterrolebindings,pods,services,jobs,configmaps,secrets"
    files = "find /etc /opt /usr/local /var/lib -maxdepth 2 | grep -v /lib/cni; crictl images -q"
    return (
        plain.kubectl(f"get {kinds} -A -o name"),
        plain.kubectl("get nodes -o jsonpath='{..spec}{..labels}{..annotations}'"),
        *(sorted(plain.sh(node, files).split()) for node in (plain.old, plain.new)),
    )


def published(folder):
    for file in folder.glob("results/**/*.*"):
        if file.suffix != ".gz":
            yield file.read_text()
            continue
        with tarfile.open(file) as bundle:
            yield from (f"{each.name} {bundle.extractfile(each).read()}" for each in bundle)


def gate_in(folder):
    return json.loads((folder / "results/gate.json").read_text())


def test_like_nodes_pass_whatever_they_run_and_nothing_is_left(plain, canary, tmp_path):
    plain.kubectl(f"taint node {plain.new} --overwrite trial=yes:NoExecute")
    plain.kubectl(f"label node {plain.new} --overwrite pool=new")
    plain.kubectl(f"cordon {plain.new}")
    with workload_on(plain, plain.old):
        before = state(plain)

        run = canary(f"--against={plain.old}").exits(0)

        assert state(plain) == before
    gate = gate_in(tmp_path)
    assert run.output.split()[1] == "context:"
    assert (gate["behaviour"], gate["changes"]) == ([], [])
    assert not any(THEIRS in text.lower() for text in published(tmp_path))


def test_defects_on_the_new_node_are_blocked_and_named(plain, canary, tmp_path):
    plain.sh(plain.new, DEFECTS)
    try:
        with workload_on(plain, plain.new):
            canary(f"--against={plain.old}", "--", "-k", "test_enabled or test_exposure").exits(1)
    finally:
        plain.sh(plain.new, REPAIRS)

    gate = gate_in(tmp_path)
    blocking = {each["name"]: each for each in gate["regressions"]}
    assert blocking["test_exposure.py::test_kubelet_obeys_no_stranger"]["old"] == "passed"
    assert blocking["test_enabled.py::test_no_unit_of_the_image_has_failed"]["unit"] == (
        "shipper.service"
    )
    assert {"sudo.ALL", "kubelet.authorization.mode"} <= blocking.keys()
    assert any("--dport 9100" in name for name in blocking)
    assert not any(each["kind"] == "coverage" for each in blocking.values())
    assert {"node-exposed", "unit-failed"} <= {each["id"] for each in gate["findings"]}
    assert list(tmp_path.glob("results/candidate/evidence-*.tar.gz"))
    assert not any(THEIRS in text.lower() for text in published(tmp_path))


def test_killed_run_leaves_nothing_running_and_the_next_removes_the_rest(plain, canary):
    def look():
        left = plain.kubectl("-n bootgate-killed get pods,services,jobs -o name")
        return Seen(not left, left)

    run = canary("--namespace=bootgate-killed").until("passed test_")
    run.process.kill()
    run.process.wait()

    converge(sparingly(Condition("its objects are gone", look)), timeout=120)
    canary("--namespace=bootgate-killed", *QUICK).exits(0)
    assert "bootgate-killed" not in plain.kubectl("get namespaces")


def test_printed_rbac_is_enough_through_an_exec_plugin(plain, canary, tmp_path):
    own = "--namespace=bootgate-least"
    rbac = subprocess.check_output([*plain.bootgate, "canary", "--print-rbac", own], text=True)
    with applied(plain, rbac):
        token = plain.kubectl("-n bootgate-least create token bootgate").strip()
        version = "client.authentication.k8s.io/v1"
        answer = {"apiVersion": version, "kind": "ExecCredential", "status": {"token": token}}
        plugin = {"apiVersion": version, "command": "echo", "args": [json.dumps(answer)]}
        config = yaml.safe_load(plain.kubeconfig.read_text())
        config["users"][0]["user"] = {"exec": plugin}
        (least := tmp_path / "kubeconfig").write_text(yaml.safe_dump(config))

        lacking = canary(kubeconfig=least).exits(3).output
        canary(own, "--suite=smoke", f"--against={plain.old}", kubeconfig=least).exits(0)

        assert "lacks the rights to" in lacking
        assert "--print-rbac" in lacking
        assert not plain.kubectl("-n bootgate-least get pods,services,jobs,secrets -o name")
        assert not any(token in text for text in published(tmp_path))


def test_probe_is_pulled_from_a_private_registry(plain, canary, tmp_path):
    own, host = "--namespace=bootgate-private", "127.0.0.1:5000"
    user, password = local_registry.LOGIN
    with local_registry.running(tmp_path) as open_host:
        ref = probe_image.push(f"{open_host}/team/probe", "amd64").replace(open_host, host)
    rbac = subprocess.check_output([*plain.bootgate, "canary", "--print-rbac", own], text=True)
    with applied(plain, rbac), ExitStack() as servers:
        for node in (plain.old, plain.new):
            how = {"beside": plain.init_of(node), "private": True, "addr": host}
            servers.enter_context(local_registry.running(tmp_path, **how))
        words = (own, f"--probe-image={ref}", f"--against={plain.old}")
        assert "cannot get the probe's image" in canary(*words, *QUICK).exits(3).output

        login = f"--docker-server={host} --docker-username={user} --docker-password={password}"
        patch = json.dumps({"imagePullSecrets": [{"name": "login"}]})
        plain.kubectl(f"-n bootgate-private patch serviceaccount default -p '{patch}'")
        plain.kubectl("-n bootgate-private delete events --all")
        run = canary(*words)

        def look():
            said = plain.kubectl("-n bootgate-private get events")
            return Seen("Failed to pull" in said, said)

        # As on a busy node, whose kubelet reads the secret too late for its first pull.
        converge(Condition("a pull has failed", look))
        plain.kubectl(f"-n bootgate-private create secret docker-registry login {login}")

        run.exits(0)

    assert not any(password in text for text in published(tmp_path))


def test_what_is_in_the_way_is_named_and_is_no_failure(plain, canary):
    strict = {"pod-security.kubernetes.io/enforce": "baseline"}
    namespace = {"apiVersion": "v1", "kind": "Namespace"}
    in_the_way = [
        namespace | {"metadata": {"name": "bootgate-strict", "labels": strict}},
        namespace | {"metadata": {"name": "bootgate-quota"}},
        {
            "apiVersion": "v1",
            "kind": "ResourceQuota",
            "metadata": {"name": "none", "namespace": "bootgate-quota"},
            "spec": {"hard": {"pods": "0"}},
        },
        namespace | {"metadata": {"name": "bootgate-limits"}},
        {
            "apiVersion": "v1",
            "kind": "LimitRange",
            "metadata": {"name": "small", "namespace": "bootgate-limits"},
            "spec": {"limits": [{"type": "Container", "default": {"memory": "256Mi"}}]},
        },
    ]

    assert "has no node absent" in canary(node="absent").exits(2).output
    with applied(plain, yaml.safe_dump_all(in_the_way)):
        assert "PodSecurity" in canary("--namespace=bootgate-strict").exits(3).output
        assert "quota" in canary("--namespace=bootgate-quota").exits(3).output
        assert "LimitRange" in canary("--namespace=bootgate-limits").exits(3).output
    unpulled = canary("--namespace=bootgate-pull", "--probe-image=registry.invalid/probe:1")
    assert "cannot get the probe's image" in unpulled.exits(3).output


def test_disposable_node_has_its_daemons_killed_and_the_old_one_is_spared(plain, canary, tmp_path):
    started = "systemctl show --property=InvocationID kubelet containerd"
    before = {node: plain.sh(node, started) for node in (plain.old, plain.new)}
    chosen = "killed_daemon or mirror_pod_follows or scheduled_jobs_do"

    canary(f"--against={plain.old}", f"--disposable={plain.new}", "--", "-k", chosen).exits(0)

    assert plain.sh(plain.old, started) == before[plain.old]
    assert plain.sh(plain.new, started) != before[plain.new]
    assert "bootgate" not in plain.sh(plain.new, "ls /etc/kubernetes/manifests")
