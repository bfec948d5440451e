"""Pulls from a real registry server. Mishaps come from a relay in front of it."""

import base64
import json
import tarfile
import time
from contextlib import contextmanager

import local_registry
import pytest
import requests
import trustme
import yaml
from loopback_http import closed_port, serving
from sealed_engine import sealed_engine

from bootgate.artifacts import gomod, newer_pins, registry, tools
from bootgate.artifacts.images import archives, origins
from bootgate.artifacts.registry import RegistryConfig
from bootgate.core import events, paths, process
from bootgate.core.errors import HostError
from bootgate.machines.engine import private

pytestmark = pytest.mark.real
DIRECT = RegistryConfig()


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("registry")


@pytest.fixture(scope="module")
def host(folder):
    with local_registry.running(folder) as address:
        yield address


@pytest.fixture(scope="module", autouse=True)
def digest(host):
    return local_registry.push(host, "team/app", "v1", ["amd64", "arm64"])


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    for kind in ("conda", "debian", "tools"):
        (tmp_path / kind).symlink_to(paths.cache(kind))
    monkeypatch.setenv("BOOTGATE_CACHE", str(tmp_path))
    monkeypatch.setenv("DOCKER_CONFIG", str(tmp_path))
    (tmp_path / "config.json").write_text("{}")


@contextmanager
def relay(host, meddle):
    """Yield Access through a mirror that passes each reply through `meddle(request, reply)`."""

    def answer(request):
        accept = {"Accept": request.headers.get("Accept")}
        got = requests.get(f"http://{host}{request.path}", headers=accept, timeout=30)
        return meddle(request, (got.status_code, dict(got.headers), got.content))

    with serving(answer) as address:
        yield RegistryConfig(mirror=f"http://{address}")


def is_layer(reply):
    return reply[2].startswith(b"\x1f\x8b")


def architecture(pulled):
    with tarfile.open(pulled.archive) as tar:
        (image,) = json.load(tar.extractfile("manifest.json"))
        return json.load(tar.extractfile(image["Config"]))["architecture"]


@pytest.mark.parametrize("arch", ["amd64", "arm64"])
def test_one_platform_is_taken_from_an_index(host, digest, arch):
    pulled = registry.pull(f"{host}/team/app:v1", arch, DIRECT)
    assert (architecture(pulled), pulled.digest) == (arch, digest)


@pytest.mark.skipif(bool(private.obstacle()), reason="needs the private engine")
def test_docker_and_containerd_load_the_archive_under_its_name(host):
    with sealed_engine() as engine:
        pulled = registry.pull("example.test/team/app:v1", engine.arch, RegistryConfig(mirror=host))
        archive = origins.renamed(*archives.members(pulled.archive), "example.test/team/app:v1")
        engine.run("load", stdin=archive)
        engine.run("create", "--name=loaded", "example.test/team/app:v1")
        assert engine.arch in engine.run("cp", "loaded:/arch", "-").stdout

        pid = engine.network_namespace.parts[2]
        ctr = ["nsenter", "-t", pid, "-m", "-p", "/usr/bin/ctr"]
        ctr += ["--address=/run/docker/containerd/containerd.sock", "images"]
        process.run([*ctr, "import", "-"], stdin=archive, timeout=60)
        listed = process.run([*ctr, "ls", "-q"], timeout=60).stdout.split()
        assert listed == ["example.test/team/app:v1"]


def test_a_moved_tag_is_followed_and_a_pinned_digest_is_not(host):
    old = local_registry.push(host, "moving", "v1", ["amd64"])
    assert registry.pull(f"{host}/moving:v1", "amd64", DIRECT).digest == old
    new = local_registry.push(host, "moving", "v1", ["arm64"])
    with pytest.raises(HostError, match="built for linux/arm64"):
        registry.pull(f"{host}/moving:v1", "amd64", DIRECT)
    assert registry.pull(f"{host}/moving:v1", "arm64", DIRECT).digest == new
    assert architecture(registry.pull(f"{host}/moving:v0@{old}", "amd64", DIRECT)) == "amd64"


def test_a_cached_digest_needs_no_registry(host, digest):
    ref = f"example.test/app:v1@{digest}"
    pulled = registry.pull(ref, "amd64", RegistryConfig(mirror=f"{host}/team/"))
    assert registry.pull(ref, "amd64", RegistryConfig(mirror=closed_port())) == pulled


@pytest.mark.parametrize(
    ("image", "arch", "cause"),
    [
        ("team/app:v2", "amd64", "no such image"),
        (f"team/app:v1@sha256:{'0' * 64}", "amd64", "no such image"),
        ("team/app:v1", "s390x", "no build for this architecture"),
    ],
)
def test_what_is_not_there_is_named(host, image, arch, cause):
    with pytest.raises(HostError, match=cause):
        registry.pull(f"{host}/{image}", arch, DIRECT)


def test_a_private_ca_must_be_named(folder, digest):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(folder / "ca.pem")
    pem = folder / "server.pem"
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(pem)
    with local_registry.running(folder, tls={"certificate": str(pem), "key": str(pem)}) as secure:
        ref = f"{secure}/team/app:v1"
        assert registry.answers(ref, DIRECT)
        with pytest.raises(HostError, match="not trusted"):
            registry.pull(ref, "amd64", DIRECT)
        assert registry.pull(ref, "amd64", RegistryConfig(ca=folder / "ca.pem")).digest == digest


def test_the_users_docker_login_is_used(host, digest, tmp_path):
    token = base64.b64encode(b"me:secret").decode()

    def guard(request, reply):
        allowed = request.headers.get("Authorization") == f"Basic {token}"
        return reply if allowed else (401, {"WWW-Authenticate": 'Basic realm="test"'}, b"")

    with relay(host, guard) as access:
        assert registry.answers("team/app:v1", access)
        with pytest.raises(HostError, match="access refused"):
            registry.pull("team/app:v1", "amd64", access)
        login = {"auths": {access.mirror.removeprefix("http://"): {"auth": token}}}
        (tmp_path / "config.json").write_text(json.dumps(login))
        assert registry.pull("team/app:v1", "amd64", access).digest == digest


def test_a_rate_limit_is_an_answer_and_is_named(host, digest):
    with relay(host, lambda request, reply: (429, {}, b"")) as access:
        assert registry.answers("team/app:v1", access)
        with pytest.raises(HostError, match="rate limited"):
            registry.pull(f"team/app@{digest}", "amd64", access)


@pytest.mark.parametrize(
    ("spoil", "cause"), [(lambda body: body[:20], "was cut"), (bytes.swapcase, "wrong checksum")]
)
def test_a_spoilt_layer_is_never_kept(host, spoil, cause, tmp_path):
    def meddle(request, reply):
        return (*reply[:2], spoil(reply[2])) if is_layer(reply) else reply

    with relay(host, meddle) as access, pytest.raises(HostError, match=cause):
        registry.pull("team/app:v1", "amd64", access)
    assert not [path for path in (tmp_path / "pulled").iterdir() if path.is_dir()]


def test_a_download_cut_once_is_retried(host):
    cuts = [20]

    def meddle(request, reply):
        return (*reply[:2], reply[2][: cuts.pop()]) if is_layer(reply) and cuts else reply

    with relay(host, meddle) as access:
        assert architecture(registry.pull("team/app:v1", "amd64", access)) == "amd64"
    assert not cuts


def test_only_a_registry_is_an_answer(host):
    assert registry.answers(f"{host}/team/app", DIRECT)
    assert not registry.answers(f"{closed_port()}/team/app", DIRECT)
    for page in [(403, {}, b"blocked"), (200, {}, b"<html>Log in to this network</html>")]:
        with relay(host, lambda request, reply, page=page: page) as access:
            assert not registry.answers("team/app", access)


def test_a_pull_goes_through_the_proxy(host, digest, monkeypatch):
    def forward(request):
        url = request.path.replace("mirror.invalid", host)
        with requests.Session() as session:
            session.trust_env = False
            got = session.get(url, headers={"Accept": request.headers.get("Accept")}, timeout=30)
        return got.status_code, dict(got.headers), got.content

    # No name under .invalid resolves, so only the proxy can lead there.
    access = RegistryConfig(mirror="http://mirror.invalid")
    tools.crane()
    with serving(forward) as proxy:
        for name in ("http_proxy", "https_proxy", "no_proxy"):
            for spelling in (name, name.upper()):
                monkeypatch.setenv(spelling, "" if name == "no_proxy" else f"http://{proxy}")

        assert registry.answers("team/app:v1", access)
        assert registry.pull("team/app:v1", "amd64", access).digest == digest


def test_a_slow_registry_is_waited_for_and_a_silent_one_is_reported(host, monkeypatch):
    monkeypatch.setattr(registry, "_PROMPT_SECONDS", 0.01)
    monkeypatch.setattr(registry, "_silent", set())
    with relay(host, lambda request, reply: time.sleep(0.3) or reply) as access:
        assert registry.answers("team/app", access)
        monkeypatch.setattr(registry, "_ANSWER_TIMEOUT", 0.2)
        assert not registry.answers("team/app", access)
    assert "did not answer within" in events.logged()[-1].name


def test_newer_pins_are_proposed_with_their_digests(host):
    def push(repository, *tags):
        return [local_registry.push(host, repository, tag, ["amd64"]) for tag in tags][-1]

    node = push("kindest/node", "v1.20.9", "v1.99.2", "v1.100.0-rc.1", "v1.99.10")
    flannel = push("flannel-io/flannel", "v0.99.9", "v9.0.0-arm64", "v0.99.10")
    push("flannel-io/flannel-cni-plugin", "v0.0.1-flannel1")
    push("cloudnativelabs/kube-router", "latest")
    access, old = RegistryConfig(f"http://{host}"), (paths.CLUSTERS / "versions.yaml").read_text()

    new = newer_pins.with_pod_images(newer_pins.with_node_images(old, access), access)

    assert [line.strip() for line in new.splitlines() if line not in old.splitlines()] == [
        f"1.99.10: {node}",
        f"flannel: ghcr.io/flannel-io/flannel:v0.99.10@{flannel}",
    ]
    assert newer_pins.with_node_images(new, access) == new


def test_a_newer_kind_is_proposed_with_the_kubernetes_that_it_knows(monkeypatch):
    monkeypatch.setattr(gomod, "published", lambda *_: ("v9.0.0", "h1:new="))
    old = (paths.CLUSTERS / "versions.yaml").read_text()
    old = old.replace("  kindest:\n", "  kindest:\n    1.99.0: sha256:0\n")

    new = yaml.safe_load(newer_pins.with_kind(old))

    kind = new["go"]["modules"]["kind"]
    assert (kind["version"], kind["sum"]) == ("v9.0.0", "h1:new=")
    assert new["kubernetes"]["newest_for_kind"] == "1.99"
