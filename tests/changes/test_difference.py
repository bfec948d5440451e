"""What `diff` makes of two images' files."""

import json
import random
import tarfile

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from tar_images import FOLDER, TarImage, dpkg, link

from bootgate.changes import compare, lines, outline
from bootgate.report.finding import Finding


def between(old, new, **how):
    with compare.comparing(TarImage("old", old), TarImage("new", new)) as comparison:
        return comparison.difference(**how)


@pytest.mark.parametrize(
    ("old", "new", "summary"),
    [
        ("a\n", {"content": "a\n", "mode": 0o4755}, "mode 0644 → 4755"),
        ("a\n", {"content": "a\n", "gid": 7}, "owner 0:0 → 0:7"),
        ("a\n", {"content": "b\n", "mode": 0o664}, "content, mode 0644 → 0664"),
        (link("x"), link("y"), "target x → y"),
        ("a\n", link("/dev/null"), "file → link /dev/null"),
        (b"\0a", b"\0b", "binary content"),
        ("a" * (3 << 20), "a" * (3 << 20) + "b", "binary content"),
        ("a\n", "a\r\n", "only the line endings differ"),
        (FOLDER, {**FOLDER, "mode": 0o700}, "mode 0755 → 0700"),
        (
            "a",
            {"content": "a", "pax_headers": {"SCHILY.xattr.security.capability": "\x01"}},
            "extended attributes security.capability",
        ),
    ],
    ids=lambda value: str(value)[:20],
)
def test_each_property_of_a_file_is_compared(old, new, summary):
    (change,) = between({"/srv/x": old}, {"/srv/x": new}).files

    assert (change.path, change.change, change.summary) == ("/srv/x", "changed", summary)


def test_times_and_hard_links_are_no_change():
    old = {"/a": "one", "/b": "one"}
    new = {"/a": {"content": "one", "mtime": 99}, "/b": {"type": tarfile.LNKTYPE, "linkname": "a"}}

    assert between(old, new).files == []


def test_text_is_shown_by_line_and_a_new_folder_only_by_its_files():
    found = between({"/etc/a": "1\n2\n3\n", "/gone": ""}, {"/etc/a": "1\nx\n3\n", "/new/d/f": "y"})

    assert {each.path: (each.change, each.lines) for each in found.files} == {
        "/etc/a": ("changed", ["-2: 2", "+2: x"]),
        "/gone": ("removed", []),
        "/new/d/f": ("added", ["+1: y"]),
    }


def test_names_and_text_that_are_not_utf8_can_be_written():
    found = between({}, {"/caf\udce9": b"\xff\n"})

    assert "/caf\\\\xe9" in found.model_dump_json()


def test_files_go_with_their_package_even_through_a_linked_folder():
    def image(version, content, conf, **more):
        listed = dpkg(zlib=(version, ["/lib/z.so"]), ssh=("1", ["/etc/ssh.conf"]), **more)
        return {**listed, "/lib": link("usr/lib"), "/usr/lib/z.so": content, "/etc/ssh.conf": conf}

    found = between(image("1.2", b"\0a", "a"), image("1.3", b"\0b", "b", jq=("1.7", [])))

    assert [(p.name, p.old, p.new) for p in found.packages] == [
        ("jq", None, "1.7"),
        ("zlib", "1.2", "1.3"),
    ]
    assert [(item.what, item.summary) for item in outline.items(found)] == [
        ("/etc/ssh.conf", "changed (package ssh)"),
        ("package zlib", "1.2 → 1.3, 1 file(s)"),
        ("package jq", "absent → 1.7, 0 file(s)"),
        ("noise", "package database (2)"),
    ]


def test_apk_database_is_read():
    def image(version):
        return {
            "/lib/apk/db/installed": f"P:musl\nV:{version}\nF:lib\nR:ld\n\n",
            "/lib/ld": version,
        }

    found = between(image("1"), image("2"))

    assert [(each.path, each.package) for each in found.files] == [("/lib/ld", "musl")]


@pytest.mark.parametrize(
    "database",
    [
        {"/lib/apk/db/installed": b"P:caf\xe9\nV:1\xff\nF:\xe9\nR:x\n\n", "/\udce9/x": ""},
        {"/var/lib/dpkg/status": b"Package: caf\xe9\nStatus: ok installed\nVersion: 1\xff\n\n"},
    ],
)
def test_a_package_whose_name_is_not_utf8_is_listed(database, capsys):
    found = between({}, database)
    outline.show(found, whole=True)

    assert json.loads(found.model_dump_json())["packages"][0]["name"].startswith("caf")
    assert "package caf" in capsys.readouterr().out


def test_damaged_package_database_is_said_and_the_files_are_still_compared():
    found = between({"/var/lib/rpm/rpmdb.sqlite": "junk" * 100}, {"/a": ""})

    assert "package database is damaged" in found.notes[0]
    assert [each.path for each in found.files] == ["/a"]


def test_noise_is_set_apart_unless_more_than_its_content_changed():
    old = {"/var/log/a.log": "1", "/etc/built": "on 2026-01-01 10:00:00", "/var/log/pods": FOLDER}
    new = {
        "/var/log/a.log": "2",
        "/var/cache/apt/x": "",
        "/etc/built": "on 2026-02-01 11:30:00",
        "/var/log/pods": link("/dev/null"),
    }

    found = between(old, new)

    assert [each.path for each in found.files] == ["/var/log/pods"]
    assert {each.group for each in found.noise} == {"logs", "caches", "time stamps"}


def test_what_kubernetes_depends_on_comes_first_with_the_script_that_a_unit_runs():
    new = {
        "/etc/motd": "hello",
        "/usr/share/doc/kubelet/README": "words",
        "/etc/systemd/system/site.service": "[Service]\nExecStart=/srv/site.sh\n",
        "/srv/site.sh": "#!/bin/sh\niptables -P FORWARD DROP\n",
        "/etc/site/kubelet.d/1.conf": "maxPods: 4\n",
    }

    assert [each.path for each in between({}, new).files] == [
        "/etc/site/kubelet.d/1.conf",
        "/etc/systemd/system/site.service",
        "/srv/site.sh",
        "/etc/motd",
        "/usr/share/doc/kubelet/README",
    ]


def test_file_that_a_finding_names_leads():
    found = between({}, {"/etc/default/kubelet": "a", "/srv/x": "b", "/srv/x.old": "c"})
    finding = Finding(id="unit-failed", summary="it failed", evidence=["/srv/x.old:3: mv a b"])

    first, second, _ = outline.items(found, [finding])

    assert (first.what, second.what) == ("/srv/x.old", "/etc/default/kubelet")


def test_lines_apply_one_at_a_time_and_keep_their_frame():
    old, new = "[A]\nx=1\ny=1", "[A]\nx=2\ny=1\n# why\n[B]\nz=1\n"
    steps = lines.steps(old, new)
    acting = [n for n, step in enumerate(steps) if step.acts]

    assert lines.apply(steps, acting) == new
    assert lines.apply(steps, acting[-1:]) == "[A]\nx=1\ny=1\n# why\n[B]\nz=1\n"


texts = st.lists(st.sampled_from([*"aab}", "", *map(str, range(30))]), max_size=90).map("\n".join)


@settings(derandomize=True, deadline=None, database=None)
@given(texts, texts)
def test_the_steps_lead_from_any_text_to_any_other(old, new):
    steps = lines.steps(old, new)

    assert ("".join(each.old for each in steps), "".join(each.new for each in steps)) == (old, new)


def test_a_moved_line_and_an_inserted_block_are_all_that_is_shown():
    body = "".join(f"[t{n}]\non\n\n" for n in range(2000))
    new = body.replace("[t7]", "[new]\non\n\n[t7]") + "first\n"

    shown = lines.shown(f"first\n{body}", new)

    assert shown == ["-1: first", "+22: [new]", "+23: on", "+24: ", "+6004: first"]


def inventory(seed):
    dice = random.Random(seed)
    return json.dumps([{"id": n, "v": dice.randrange(4)} for n in range(25_000)], indent=1)


@pytest.mark.parametrize(
    "text",
    [
        inventory,
        lambda seed: "\n".join(random.Random(seed).choices([*map(str, range(150))], k=100_000)),
        lambda seed: random.Random(seed).randbytes(200_000).hex(),
        lambda seed: "/" * 200_000 + str(seed),
        lambda seed: " " * 200_000 + str(seed),
        lambda seed: "".join(f'[a{n}.auth]\nx = "Pw{seed}x{n}"\n' for n in range(20_000)),
    ],
    ids=["json", "few-lines-repeated", "one-word", "slashes", "spaces", "secrets"],
)
def test_a_large_file_is_got_through_and_little_of_it_is_shown(text):
    """At this size, a pass that is quadratic takes minutes."""
    found = between({"/etc/x": text(1)}, {"/etc/x": text(2)})
    (item,) = outline.items(found, [Finding(id="unit-failed", summary="it failed")])

    assert item.lines
    assert len("".join(item.lines)) < 13_000
    assert any(step.acts for step in lines.steps(text(1), text(2)))
