"""Accounts, sudo's rules and sshd's settings, in the less usual forms that their programs take."""

from fnmatch import fnmatchcase

import pytest

from bootgate.inspection.behaviour import survey
from bootgate.inspection.subject import Target
from bootgate.inspection.subjects import accounts
from bootgate.machines.qemu import seed


class Root:
    def __init__(self):
        self.files, self.target = {}, Target("node", None)

    def put(self, path, text):
        self.files[path] = {"text": text}

    def ask(self, _, op, args, name):
        places = [each.removesuffix(survey.BELOW) for each in args]
        return {p: file for p, file in self.files.items() if any(fnmatchcase(p, x) for x in places)}


@pytest.fixture
def root(monkeypatch):
    made = Root()
    monkeypatch.setattr(survey, "ask", made.ask)
    return made


def test_a_sudo_rule_for_a_user_id_is_no_comment(root):
    root.put("/etc/sudoers", "# 1001 is the builder\n#1000 ALL=(ALL) NOPASSWD: ALL\n")

    values = accounts._sudo(root.target)["values"]

    assert [*values] == ["uid-1000"]
    assert values["uid-1000"].startswith("every command without a password")


def test_a_path_in_sshds_settings_may_be_quoted(root):
    root.put("/etc/passwd", "ops:x:1000:1000::/home/ops:/bin/sh\n")
    root.put("/etc/ssh/sshd_config", 'Include "/etc/ssh/site/*.conf"\n')
    root.put(
        "/etc/ssh/site/keys.conf",
        'AuthorizedKeysFile "/etc/keys/%u"\nTrustedUserCAKeys "/etc/keys/our ca"\n',
    )
    for name in ("ops", "our ca"):
        root.put(f"/etc/keys/{name}", "ssh-ed25519 AAAAC3 someone\n")

    assert "trusted-authorities" in accounts._ssh(root.target)["values"]
    assert "ops.keys" in accounts._accounts(root.target)["values"]


def test_a_comment_or_a_short_line_among_the_accounts_is_no_crash(root):
    root.put("/etc/passwd", "# note: by hand\nroot:x:0:0::/root:/bin/sh\ntoor::0:0\n")
    root.put("/etc/group", "# note: by hand\n+:\nroot:x:0:\n")

    values = accounts._accounts(root.target)["values"]

    assert {name.partition(".")[0] for name in values} == {"root", "toor"}
    assert (values["toor.password"], values["toor.groups"]) == ("empty", "root")


@pytest.mark.parametrize(
    ("setting", "path"),
    [
        ("AuthorizedKeysFile /etc/keys/%u", "/etc/keys/ops"),
        ("AuthorizedKeysFile none .ssh/more", "/home/ops/.ssh/more"),
        ("TrustedUserCAKeys /etc/keys/ca", "/etc/keys/ca"),
    ],
)
def test_keys_count_that_only_a_match_block_names(root, setting, path):
    root.put("/etc/passwd", "ops:x:1000:1000::/home/ops:/bin/sh\n")
    root.put("/etc/ssh/sshd_config", f"Match Group ops\n  {setting}\n")
    before = accounts._ssh(root.target)["values"]

    root.put(path, "ssh-ed25519 AAAAC3 someone\n")
    after = accounts._ssh(root.target)

    (name,) = (name for name in before if before[name] != after["values"][name])
    assert path in after["sources"][name]


def test_the_harness_key_does_not_count_in_a_match_block(root):
    root.put("/etc/passwd", f"{seed.USER}:x:1000:1000::/home/own:/bin/sh\n")
    root.put("/etc/ssh/sshd_config", "Match Group ops\n  AuthorizedKeysFile .ssh/authorized_keys\n")
    before = accounts._ssh(root.target)

    root.put("/home/own/.ssh/authorized_keys", "ssh-ed25519 AAAAC3 this run's\n")

    assert accounts._ssh(root.target) == before


def test_a_list_adds_up_in_a_match_block_too(root):
    block = "Match Address 10.0.0.0/8\n  AllowUsers ops\n"
    root.put("/etc/ssh/sshd_config", block)
    before = accounts._ssh(root.target)["values"]

    root.put("/etc/ssh/sshd_config", f"{block}  AllowUsers root\n")

    assert accounts._ssh(Target("node", None))["values"] != before


def test_keys_may_be_filed_by_user_id(root):
    root.put("/etc/passwd", "ops:x:1000:1000::/home/ops:/bin/sh\n")
    root.put("/etc/ssh/sshd_config", "AuthorizedKeysFile /etc/keys/%U\n")
    root.put("/etc/keys/1000", "ssh-ed25519 AAAAC3 someone\n")

    assert "ops.keys" in accounts._accounts(root.target)["values"]
