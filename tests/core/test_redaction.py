"""No secret gets through, and what diagnosis needs does."""

import base64
import json
import string

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from bootgate.core import redact

seeded = settings(derandomize=True, max_examples=30, deadline=None, database=None)
# Marked at both ends, so that a part which is left shows too.
words = st.text(string.ascii_letters + string.digits + "!$%&*+-./:;<=>?@^_~", max_size=30).map(
    lambda middle: f"Zq{middle}qZ"
)
phrases = st.lists(words, min_size=1, max_size=3).map(" ".join)
names = st.sampled_from(
    ["token", "password", "DB_PASSWORD", "clientSecret", "api_key", "k8s_auth_token", "auth"]
)
around = st.sampled_from(["", "1798183772.1 kubelet[353]: ", "  "])


def leaks(text):
    return "Zq" in text or "qZ" in text


@seeded
@given(around, names, words)
@pytest.mark.parametrize(
    "form",
    [
        "{name}={value}",
        "{name}: {value}",
        "run --{name}={value} --verbose",
        "run --{name} {value} --verbose",
        '"started" {name}="{value}" port=1',
        'err="bad \\"{name}\\":\\"{value}\\" given"',
        '["run","--{name}={value}","--verbose"]',
        "&EnvVar{{Name:{name},Value:{value},ValueFrom:nil}}",
        "Authorization: Bearer {value}",
        "Authorization: Basic {value}",
        "HTTPS_PROXY=http://me:{value}@proxy.invalid:3128",
        "https_proxy=me:{value}@proxy.invalid:3128",
        "proxyconnect to socks5://me:{value}@proxy.invalid failed",
    ],
)
def test_word_is_masked(form, before, name, value):
    assert not leaks(redact.text(before + form.format(name=name, value=value)))


@seeded
@given(names, phrases)
@pytest.mark.parametrize(
    "form",
    [
        '{name} = "{value}"',
        "{name} = '{value}'",
        "    {name}: {value}",
        'Environment="{name}={value}" "OTHER=1"',
        "{name}: |\n  {value}\n  {value}\nnext: 1",
        "env:\n- name: {name}\n  value: {value}",
        "env:\n- value: {value}\n  name: {name}",
        '{{"name": "{name}",\n "value": "{value}"}}',
        "kind: Secret\nstringData:\n  anything: {value}",
    ],
)
def test_phrase_in_a_file_is_masked(form, name, value):
    assert not leaks(redact.file(form.format(name=name, value=value)))


@seeded
@given(names, phrases)
def test_object_is_masked_and_keeps_its_shape(name, value):
    container = {"env": [{"name": name, "value": value}], "args": [f"--{name}", value, "--v=2"]}
    applied = {"kubectl.kubernetes.io/last-applied-configuration": value}

    masked = redact.data({name: value, "annotations": applied, "containers": [container]})

    assert not leaks(json.dumps(masked))
    assert masked["containers"][0]["args"] == [f"--{name}", redact.MASK, "--v=2"]


@seeded
@given(st.randoms(use_true_random=False), st.integers(0, 5), around)
def test_key_is_masked_however_it_is_cut(random, lost, before):
    encoded = base64.b64encode(bytes(range(0, 240, 5)) + random.randbytes(9)).decode()[:64]
    lines = ["-----BEGIN EC PRIVATE KEY-----", *[encoded] * 6, "-----END EC PRIVATE KEY-----"]

    for kept in (lines[lost:], lines[: len(lines) - lost]):
        assert encoded[:20] not in redact.text("\n".join(before + line for line in kept))


@seeded
@given(st.from_regex(r"[a-z0-9]{6}\.[a-z0-9]{15}[0-9]", fullmatch=True), around)
def test_join_token_is_masked(token, before):
    assert token[7:] not in redact.text(f"{before}joining with {token} now")


@seeded
@given(phrases, st.text(max_size=20))
def test_known_value_is_masked_anywhere(value, noise):
    assert value not in redact.text(noise + value + noise, [value])


def test_service_account_token_is_masked():
    parts = (json.dumps({"alg": "RS256"}), json.dumps({"sub": "me"}), "a signature")
    token = ".".join(base64.urlsafe_b64encode(p.encode()).decode().rstrip("=") for p in parts)

    assert redact.text(f"sent {token}.") == "sent REDACTED."


@pytest.mark.parametrize(
    "text",
    [
        "    token: \n    other: 1",
        'token: ""',
        '["--client-cert-auth=true","--data-dir=/var/lib/etcd"]',
        "automountServiceAccountToken: false",
        "- --service-account-key-file=/etc/kubernetes/pki/sa.pub",
        "client-key: /var/lib/kubelet/pki/kubelet-client-current.pem",
        'secret "pull" not found',
        "openat etc/passwd: path escapes from parent",
        "chown: changing ownership of '/etc/passwd': Operation not permitted",
        "passwd: Authentication token manipulation error",
        "passwd:         files systemd",
        'failed to fetch anonymous token: Get "https://r.example/v2": EOF',
        'err="failed to fetch token: Unauthorized" pod=a',
        "failed to authorize: failed to fetch oauth token: 401 Unauthorized",
        "loading the bootstrap token: open /var/lib/t: no such file or directory",
        "cannot change the password: permission denied",
        "refresh-token.service: Failed with result 'exit-code'.",
        "/etc/app/secret.conf: mode 0644 → 0600",
        'WWW-Authenticate: Bearer realm="https://r.example"',
        "docker-pullable://pause@sha256:0f0f",
        "Environment= is ignored in this section",
        'Get "https://172.18.0.3:6443/api/v1/pods?a=b@c": connection refused',
        "/var/lib/cni/flannel/" + "214b7a1a403c6d79" * 4,
        "localhost/pause@sha256:" + "0f" * 32,
    ],
)
def test_what_is_no_secret_stays(text):
    assert redact.text(text) == text


def test_masked_files_still_parse():
    config = '{"plugins": [{"type": "calico", "k8s_auth_token": "a,b", "mtu": 1450}]}'
    kubeconfig = "users:\n- name: calico\n  user:\n    token: abc def\ncurrent-context: c\n"

    assert json.loads(redact.file(config))["plugins"][0]["mtu"] == 1450
    assert yaml.safe_load(redact.file(kubeconfig))["users"][0]["user"] == {"token": redact.MASK}
