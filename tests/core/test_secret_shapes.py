"""Secrets as images really hold them, and every place to which they could get."""

import json
from pathlib import Path

import pytest
import yaml
from stored_reports import bootgate, variant

from bootgate.core import redact

Q = '"' * 3
IN_A_LINE = [
    'Authorization = ["Basic S3CRET"]',
    'x-api-key = ["one", "S3CRET"]',
    f"password = {Q}S3CRET{Q}",
    "password = " + "'" * 3 + "S3CRET" + "'" * 3,
    'password = "never closed S3CRET',
    'auth = { username = "bob", password = "S3CRET" }',
    'identitytoken="S3CRET"',
    '[host."https://bob:S3CRET@m.example"]',
    'Environment="FTP_PROXY=http://bob@corp.example:S3CRET@proxy.example:3128"',
    "Environment='DB_PASSWORD=two S3CRET'",
    "Environment=A=1 SECRET_KEY_BASE=S3CRET",
    "export AWS_SECRET_ACCESS_KEY=S3CRET",
    "REGISTRY_PW=S3CRET",
    "KEY=S3CRET",
    "PGPASSWORD=S3CRET psql",
    "https_proxy=CORP\\bob:S3CRET@proxy:3128",
    "redis://:S3CRET@cache:6379",
    "https://S3CRET@git.example/a.git",
    "https://bob:12/S3CRET@proxy",
    "bob:S3CRET@tcp(db:3306)/a",
    "https://blob.example/a?sv=1&sig=S3CRET",
    "https://s3.example/a?X-Amz-Signature=S3CRET",
    "//nas/a /mnt cifs username=bob,password=S3CRET,uid=0 0 0",
    "ExecStart=/bin/agent --password S3CRET",
    "ExecStart=/bin/agent -token S3CRET",
    "ctr images pull --user bob:S3CRET r.example/x",
    "crictl pull --creds bob:S3CRET r.example/x",
    "curl -u bob:S3CRET https://a.example",
    "curl -fsSu 'bob:two S3CRET' https://a.example",
    "curl -ubob:S3CRET https://a.example",
    "curl --proxy-user=bob@corp:S3CRET https://a.example",
    "curl -H 'X-Auth-Token: S3CRET' https://a.example",
    'curl -H "Authorization: Negotiate S3CRET" https://a.example',
    "curl -H 'Cookie: a=b; session=S3CRET'",
    "docker login -u bob -p S3CRET r.example",
    "echo S3CRET | docker login --password-stdin",
    "echo 'root:S3CRET' | chpasswd",
    "chpasswd <<< 'root:S3CRET'",
    "subscription-manager register --org=1 --activationkey=S3CRET",
    "tailscale up --authkey S3CRET",
    "keytool -importcert -storepass S3CRET",
    "pro attach S3CRET",
    "password_pbkdf2 root grub.pbkdf2.sha512.10000.S3CRET",
    "rocommunity S3CRET 10.0.0.0/8",
    "aws configure set aws_secret_access_key S3CRET",
    "sshpass -p S3CRET ssh a",
    "mysql -uroot -pS3CRET",
    "openssl rsa -passin pass:S3CRET",
    '["run", "--password", "S3CRET"]',
    '["curl","-u","bob:S3CRET"]',
    "Args:[run --password S3CRET]",
    "map[Authorization:[Basic S3CRET]]",
    "<password>S3CRET</password>",
    "SetCredential=db:S3CRET",
    "root:$6$salt$S3CRETabc:19000",
    "cannot log in with token: S3CRET because it expired",
    "open /etc/app: bad password: S3CRET",
    "cloned with ghp_S3CRET0123456789abcdef",
]
IN_A_FILE = [
    f"password = {Q}\none\nS3CRET\n{Q}\n",
    'tokens = 1\ntoken = [\n  "one", # a note\n  "S3CRET",\n]\n',
    '[host."https://r.example".header]\nX-Tenant = ["S3CRET"]\n',
    '[registry.headers]\n"X-Tenant" = "a\\"S3CRET"\n',
    "[Service]\nEnvironment=LICENCE=xS3CRET77\n",
    "ExecStart=/bin/agent --password \\\n  S3CRET\n",
    "args:\n- --password\n- S3CRET\n",
    "password:\n  S3CRET\n",
    'password: "one\n  S3CRET"\n',
    "token: >-\n  one\n\n  S3CRET\nnext: 1\n",
    "credentials:\n  é: S3CRET\n",
    '{\n\t"auths": {"r.example": {"auth":\n"S3CRET"}}}',
    "machine r.example login bob password S3CRET\n",
    "# the password is S3CRET\n",
    'header = { X-Tenant = "S3CRET", X-Zone = ["S3CRET"] }\n',
    'header.X-Tenant = "S3CRET"\n',
    "#!/bin/sh\nLICENCE=xS3CRET77\nenrol\n",
    "env:\n- name: ZONE\n  value: S3CRET\n",
    "[" * 200 + '{"token": "S3CRET"}',
]


@pytest.fixture(autouse=True)
def _nothing_learnt(monkeypatch):
    monkeypatch.setattr(redact, "_learnt", set())


@pytest.mark.parametrize("line", IN_A_LINE)
def test_a_line_is_masked_in_a_log_in_an_object_and_in_a_file(line):
    assert "S3CRET" not in redact.text(f"12:00 agent[7]: {line}")
    assert "S3CRET" not in json.dumps(redact.data({"message": line}))
    assert "S3CRET" not in redact.file(f"[Service]\n{line}\n")


@pytest.mark.parametrize("content", [*IN_A_LINE, *IN_A_FILE])
def test_a_file_is_masked_once_and_for_all(content):
    masked = redact.file(content)
    assert "S3CRET" not in masked
    assert redact.file(masked) == masked
    assert masked.count("\n") == content.count("\n")


def test_an_argument_in_an_object_is_masked():
    assert redact.data(["curl", "-u", "bob:S3CRET", "-v", "2"])[2:] == [redact.MASK, "-v", "2"]


def test_what_a_file_gave_away_is_masked_everywhere():
    redact.learn('Authorization = ["Basic Ym9iOlMzQ1JFVA=="]')
    assert redact.text("refused S3CRET twice") == "refused REDACTED twice"


def test_settings_that_only_speak_of_secrets_stay():
    kept = {
        "authorization": {"mode": "Webhook", "webhook": {"cacheAuthorizedTTL": "0s"}},
        "volumes": [{"secret": {"secretName": "pull"}}],
        "tokenFile": "/var/run/token",
        "command": ["--user=1000:1000", "--enable-bootstrap-token-auth=true", "--token-ttl=1h"],
    }
    assert yaml.safe_load(redact.file(yaml.safe_dump(kept))) == kept


def test_a_secret_that_is_a_word_is_masked_only_where_it_is_assigned():
    redact.learn("password: kubernetes\ntoken: NotReady\nsecret: kube-system\n")

    assert redact.text(said := "kubernetes is NotReady in kube-system") == said


@pytest.mark.parametrize(
    ("content", "masked"),
    [
        ("zone=north\n", "zone=REDACTED\n"),
        ("export A='x y' # z\r\nB=\r\n", "export A=REDACTED\r\nB=\r\n"),
        ("# Why.\n#OLD=north\n", "# Why.\n#OLD=REDACTED\n"),
        ('A="one\nB=two\n# three"\nC=4', "A=REDACTED\nREDACTED\nREDACTED\nC=REDACTED"),
        ("A=it's\nB='x\nnorth=y'\n", "A=REDACTED\nB=REDACTED\nREDACTED\n"),
        ("A=one\\\nB=two\nnorth==\n", "A=REDACTED\nREDACTED\nREDACTED\n"),
        ("KUBELET_ARGS=--authorization-mode=Webhook", "KUBELET_ARGS=--authorization-mode=Webhook"),
        ("FLANNEL_MTU=1450\n", "FLANNEL_MTU=1450\n"),
        (
            'KUBELET_EXTRA_ARGS="--max-pods=4 --root-dir /srv/k --provider-id=north south"',
            'KUBELET_EXTRA_ARGS="--max-pods=4 --root-dir /srv/k --provider-id=REDACTED REDACTED"',
        ),
    ],
)
def test_an_environment_file_keeps_only_its_names(content, masked):
    assert redact.file(content, env=True) == masked
    assert redact.file(masked, env=True) == masked


@pytest.mark.parametrize(
    "path",
    [
        "/opt/app/.env",
        "/opt/app/.env.production",
        "/opt/app/.envrc",
        "/etc/app/db.env",
        "/etc/app/env",
        "/etc/environment",
        "/etc/environment.d/10-site.conf",
        "/etc/default/agent",
        "/etc/sysconfig/agent",
        "/etc/apache2/envvars",
    ],
)
def test_an_environment_file_is_known_by_its_path(path):
    assert redact.file("zone=north\n", path=path) == "zone=REDACTED\n"


def test_an_environment_file_is_known_by_its_form():
    assert "north" not in redact.file("# Site.\nexport ZONE=north\n", path="/etc/site.conf")
    assert "north" in redact.file("[Site]\nZONE=north\n", path="/etc/site.conf")
    assert "north" in redact.file("-A INPUT -i north\n", path="/etc/sysconfig/iptables")
    assert "north" in redact.file("ID=north\n", path="/usr/lib/os-release")


@pytest.mark.parametrize("mask", [redact.text, redact.file])
@pytest.mark.parametrize(
    ("line", "masked"),
    [
        ("Environment=A=north B=", "Environment=A=REDACTED B="),
        ('Environment="A=north pole" B="a b"', 'Environment="A=REDACTED" B=REDACTED'),
        ("DefaultEnvironment = A=north pole", "DefaultEnvironment = A=REDACTED REDACTED"),
        ("Environment=\\\n#\n A=north\nUser=a", "Environment=\\\nREDACTED\n A=REDACTED\nUser=a"),
        ("ENV A=north", "ENV A=REDACTED"),
        ("EnvironmentFile=-/etc/default/a", "EnvironmentFile=-/etc/default/a"),
    ],
)
def test_a_unit_keeps_only_the_names_of_its_variables(mask, line, masked):
    assert mask(line) == masked


@pytest.mark.parametrize(
    "piece",
    [
        *("a", "0f", " ", "[", "{", "\n", "A=", 'token=[\\"', "token: ", "PRIVATE KEY ", "://a@"),
        *("SetCredential=", "mysql\\ -p", "Environment=A=", "-u 'a:", "a.", "x: &a ["),
    ],
)
def test_one_enormous_line_is_got_through(piece):
    """At this size, a pass that is quadratic takes minutes."""
    content = "-----BEGIN " + piece * (300_000 // len(piece)) + "\npassword=S3CRET\n"

    assert "S3CRET" not in redact.file(content)


def test_no_output_of_a_gate_repeats_what_an_earlier_release_stored(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    files = {f"/etc/{index}": each for index, each in enumerate([*IN_A_LINE, *IN_A_FILE])}
    said = "it said S3CRET"
    variant("old.json", inventory={"/etc/0": ""})
    variant(
        "new.json",
        verdict="fail",
        reason=said,
        warnings=[said],
        inventory=files,
        findings=[{"id": "a", "summary": said, "evidence": [said], "fix": said}],
    )
    assert bootgate("gate", "--candidate=new.json", "--baseline=old.json") == 1
    assert "S3CRET" not in capsys.readouterr().out
    for file in Path("results").rglob("*.*"):
        assert "S3CRET" not in file.read_text(), file
