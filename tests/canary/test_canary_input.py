"""What `bootgate canary` refuses before it has changed anything."""

import json
import socket
import subprocess
import sys

import pytest
import yaml

from bootgate.cluster.canary import probe_image, rights
from bootgate.core.errors import HostError, UsageError
from bootgate.kube.kubeconfig import UsersApi


def kubeconfig(server="https://127.0.0.1:1", user=None, **keys):
    return yaml.safe_dump(
        {
            "current-context": "prod",
            "contexts": [{"name": "prod", "context": {"cluster": "c", "user": "u"}}],
            "clusters": [{"name": "c", "cluster": {"server": server}}],
            "users": [{"name": "u", "user": user or {"token": "made-up"}}],
        }
        | keys
    )


@pytest.fixture
def canary(tmp_path):
    def run(*words):
        argv = [sys.executable, "-m", "bootgate", "canary", *words]
        return subprocess.run(argv, cwd=tmp_path, capture_output=True, text=True, timeout=120)

    return run


@pytest.fixture
def opened(tmp_path):
    def open_(content, context=None):
        (file := tmp_path / "config").write_bytes(content)
        return UsersApi(file, context, tmp_path)

    return open_


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ("--node=a", "--kubeconfig"),
        ("--kubeconfig=k --node=a --against=a", "name two nodes"),
        ("--kubeconfig=k --node=a --against=", "not a node's name"),
        ("--kubeconfig=k --node=../secrets", "not a node's name"),
        ("--kubeconfig=k --node=a --against=b --disposable=b", "must name the node under test"),
        ("--kubeconfig=k --node=a --namespace=kube-system", "starts with bootgate-"),
        ("--kubeconfig=k --node=a --waivers=w.yaml", "--against"),
        ("--kubeconfig=k --node=a -- --bootgate-image=x", "plain pytest"),
        ("--kubeconfig=absent --node=a", "absent"),
    ],
)
def test_bad_options_are_refused(canary, words, said):
    done = canary(*words.split())

    assert (done.returncode, said in done.stderr) == (2, True), done.stderr


def test_listing_the_tests_needs_no_cluster(canary):
    done = canary("--kubeconfig=absent", "--node=a", "--", "--collect-only")

    assert (done.returncode, "test_bootstrap.py::" in done.stdout) == (0, True), done.stderr


@pytest.mark.parametrize(("more", "file"), [([], "report.json"), (["--against=b"], "gate.json")])
def test_unreachable_server_is_no_verdict(canary, tmp_path, more, file):
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        (tmp_path / "k").write_text(kubeconfig(f"https://127.0.0.1:{unheard.getsockname()[1]}"))

        done = canary("--kubeconfig=k", "--node=a", *more)

    assert done.returncode == 3, done.stderr
    assert done.stderr.split()[1:3] == ["context:", "prod,"]
    assert json.loads((tmp_path / "results" / file).read_text())["verdict"] == "error"


@pytest.mark.parametrize(
    ("content", "said"),
    [
        ("", "not a kubeconfig"),
        ("kind: Pod\n", "not a kubeconfig"),
        (kubeconfig(**{"current-context": ""}), "give --context"),
        (kubeconfig(clusters=[]), "cannot be used"),
        (kubeconfig(**{"current-context": ["prod"]}), "not a valid kubeconfig"),
        (kubeconfig(user=["a"]), "not a valid kubeconfig"),
        (kubeconfig("https://[::1"), "not a valid kubeconfig"),
        (kubeconfig("http://127.0.0.1:1"), "no https server"),
        (kubeconfig(user={"client-certificate": "absent.crt"}), "absent.crt"),
        (kubeconfig(user={"token": "t", "as-groups": ["g"]}), "impersonate"),
    ],
)
def test_unusable_kubeconfig_is_refused(opened, content, said):
    with pytest.raises(UsageError, match=said):
        opened(content.encode())


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_kubeconfig_may_be_saved_on_windows(opened, encoding):
    api = opened(kubeconfig().replace("\n", "\r\n").encode(encoding))

    assert (api.context, api._credentials()) == ("prod", {"Authorization": "Bearer made-up"})


def test_exec_plugin_is_run_again_for_an_expiring_token_but_not_at_every_call(opened, tmp_path):
    version = "client.authentication.k8s.io/v1"
    status = {"token": "%s", "expirationTimestamp": "2020-01-01T00:00:00Z"}
    answer = json.dumps({"apiVersion": version, "kind": "ExecCredential", "status": status})
    script = 'echo >>calls; printf "$1" "token-$(wc -l <calls)"'
    plugin = {"apiVersion": version, "command": "sh", "args": ["-c", script, "sh", answer]}
    api = opened(kubeconfig(user={"exec": plugin}).encode())

    first = api._credentials()
    assert api._credentials() == first
    api._token["due"] = 0
    assert api._credentials() != first


def test_exec_plugin_that_fails_is_quoted(opened):
    plugin = {"apiVersion": "v1", "command": "sh", "args": ["-c", "echo log in first >&2; exit 1"]}

    with pytest.raises(HostError, match="log in first"):
        opened(kubeconfig(user={"exec": plugin}).encode())


def test_printed_rbac_reads_no_workload_outside_its_namespace(canary):
    printed = list(yaml.safe_load_all(canary("--print-rbac", "--node=new", "--against=old").stdout))

    outside = {
        (resource, verb, name)
        for role in printed
        if role["metadata"].get("namespace") != "bootgate-canary"
        for rule in role.get("rules", ())
        for resource in rule["resources"]
        for verb in rule["verbs"]
        for name in rule["resourceNames"] or ["*"]
    }
    assert printed == rights.documents("bootgate-canary", ["new", "old"])
    assert outside == {
        *((part, "get", node) for part in ("nodes", "nodes/proxy") for node in ("new", "old")),
        ("namespaces", "get", "bootgate-canary"),
        ("services", "get", "kubernetes"),
    }


@pytest.mark.parametrize("target", ["probe", "team/probe", "r.example/p@sha256:" + "0" * 64])
def test_probe_is_pushed_only_to_a_registry_that_is_named(target):
    with pytest.raises(UsageError, match="REGISTRY/REPOSITORY"):
        probe_image.push(target, "amd64")


@pytest.mark.real
def test_pushed_probe_can_be_pulled(tmp_path):
    import local_registry

    from bootgate.artifacts import registry

    with local_registry.running(tmp_path) as host:
        ref = probe_image.push(f"{host}/team/probe", "amd64")

        assert ref == f"{host}/team/probe:{probe_image.source_digest()}-amd64"
        assert registry.digest_of(ref, registry.RegistryConfig()).startswith("sha256:")
