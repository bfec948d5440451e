"""What `diff` lists without its content, or without its values."""

import tarfile

import pytest
from tar_images import FOLDER, TarImage, link

from bootgate.changes import compare

# No pattern takes it for a secret.
TEXT = "community planted\n"
UNIT = "/etc/systemd/system/agent.service"


def between(old, new):
    with compare.comparing(TarImage("old", old), TarImage("new", new)) as comparison:
        return comparison.difference(every_line=True)


def file(mode, content=TEXT, **more):
    return {"content": content, "mode": mode, **more}


@pytest.mark.parametrize(
    "closed",
    [
        {"/etc/a/b/c.conf": file(0o600)},
        {"/etc/a/b/c.conf": file(0o640, gid=4)},
        {"/etc/a/b/c.conf": file(0o604)},
        {"/etc/a/b/c.conf": file(0o711, f"#!/bin/sh\n{TEXT}")},
        {"/etc/a/b/c.conf": file(0o644, pax_headers={"SCHILY.xattr.system.posix_acl_access": "x"})},
        {"/etc/a/b/c.conf": TEXT, "/etc/a/b": {**FOLDER, "mode": 0o750}},
        {"/etc/a/b/c.conf": TEXT, "/etc/a": {**FOLDER, "mode": 0o744}},
    ],
)
@pytest.mark.parametrize("other", [{}, {"/etc/a/b/c.conf": "other planted\n"}])
def test_a_file_that_not_all_may_read_on_either_side_is_only_listed(closed, other):
    for found in (between(closed, other), between(other, closed)):
        (change,) = (each for each in found.files if each.path == "/etc/a/b/c.conf")

        assert "content not shown, as not everyone may read it" in change.details
        assert "planted" not in found.model_dump_json()


def test_a_folder_that_all_may_enter_hides_nothing():
    found = between({}, {"/etc/a": {**FOLDER, "mode": 0o711}, "/etc/a/b": file(0o444)})

    assert found.files[0].lines == ["+1: community planted"]


@pytest.mark.parametrize(
    "new",
    [
        {"/root": {**FOLDER, "mode": 0o700}, "/root/x": link("planted")},
        {"/etc/a": file(0o600), "/etc/b": {"type": tarfile.LNKTYPE, "linkname": "etc/a"}},
        {"/var/log/cloud-init.log": file(0o640)},
        {"/etc/shadow": TEXT, "/opt/api.token": TEXT, "/opt/proxy": link("http://a:planted@b")},
        {"/etc/containerd/config.toml": 'password = "planted"\n'},
        {"/opt/app/.env": "a=planted\n"},
        {"/opt/app/.env": link("../settings"), "/opt/settings": "a=planted\n"},
        {"/etc/profile.d/site.sh": "export A=planted\n"},
        {UNIT: '[Service]\nEnvironment="A=planted" \\\n  B=planted\n'},
        {UNIT: "[Service]\nEnvironmentFile=-/etc/agent.cfg\n", "/etc/agent.cfg": "a=planted\n"},
        {UNIT: "[Service]\nEnvironmentFile=/etc/agent/%i\n", "/etc/agent/one": "a=planted\n"},
        {UNIT: "EnvironmentFile=/lib/a\n", "/lib": link("usr/lib"), "/usr/lib/a": "a=planted\n"},
        {UNIT: "ExecStart=podman run --env-file /srv/a x\n", "/srv/a": "a=planted\n"},
    ],
)
def test_secrets_are_not_shown(new):
    found = between({}, new)

    listed = {each.path for each in (*found.files, *found.noise)}
    assert listed >= {path for path in new if path != "/root"}
    assert "planted" not in found.model_dump_json()


def test_the_variable_that_changed_is_named():
    unit = {UNIT: "[Service]\nEnvironmentFile=/etc/a\n"}

    found = between({**unit, "/etc/a": "a=1\nb=planted\n"}, {"/etc/a": "a=1\nb=planted again\n"})

    changed = {each.path: each.lines for each in found.files}
    assert changed["/etc/a"] == ["-2: b=REDACTED", "+2: b=REDACTED"]
