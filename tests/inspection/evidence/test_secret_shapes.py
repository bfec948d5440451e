"""Secrets as images really hold them, and every place to which they could get."""

import json
from pathlib import Path

import pytest
import yaml
from stored_reports import bootgate, variant

from bootgate.core import redact
from bootgate.core.redact import public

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


def test_an_argument_in_an_object_is_masked():
    assert redact.data(["curl", "-u", "bob:S3CRET", "-v", "2"])[2:] == [redact.MASK, "-v", "2"]


def test_what_a_file_gave_away_is_masked_everywhere():
    redact.file('Authorization = ["Basic Ym9iOlMzQ1JFVA=="]')
    assert redact.text("refused S3CRET twice") == "refused REDACTED twice"


def test_settings_that_only_speak_of_secrets_stay():
    kept = {
        "authorization": {"mode": "Webhook", "webhook": {"cacheAuthorizedTTL": "0s"}},
        "volumes": [{"secret": {"secretName": "pull"}}],
        "tokenFile": "/var/run/token",
        "command": ["--user=1000:1000", "--enable-bootstrap-token-auth=true", "--token-ttl=1h"],
    }
    assert yaml.safe_load(redact.file(yaml.safe_dump(kept))) == kept


def test_public_text_keeps_settings_and_drops_what_it_does_not_know():
    kept = '+12: SystemdCgroup = false\n+13: disabled_plugins = ["cri"]\nmaxPods: 110 10.244.0.1'
    assert public.words(kept) == kept
    assert public.words("zone = hunter22 the!cat#1 493817205") == "zone = … … …"


def test_no_output_of_a_gate_repeats_what_an_earlier_release_stored(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    files = {f"/etc/{index}": each for index, each in enumerate([*IN_A_LINE, *IN_A_FILE])}
    said = "it said S3CRET, and unrecognisable9"
    variant("old.json", inventory={"/etc/0": ""})
    variant(
        "new.json",
        verdict="fail",
        reason=said,
        warnings=[said],
        inventory=files | {"/etc/containerd/config.toml": "zone = unrecognisable9"},
        findings=[{"id": "a", "summary": said, "evidence": [said], "fix": said}],
    )
    assert bootgate("gate", "--candidate=new.json", "--baseline=old.json") == 1
    assert "S3CRET" not in capsys.readouterr().out
    for file in Path("results").rglob("*.*"):
        assert "S3CRET" not in file.read_text(), file
        assert file.suffix != ".md" or "unrecognisable9" not in file.read_text(), file
