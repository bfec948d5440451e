"""Hybrids in a real engine and on a real disk, and a bisect on real clusters."""

import json
import os
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest
from made_disks import ext4, folder, partitioned
from tar_images import layer

from bootgate.artifacts.images import archives, build_node_image
from bootgate.artifacts.tools import host_arch
from bootgate.changes import compare, images
from bootgate.changes.bisect.hybrids import FIXED, Atom, Hybrids
from bootgate.changes.bisect.search import atoms
from bootgate.changes.bisect.symptom import Symptom
from bootgate.config.profile.options import ClusterOptions
from bootgate.gate.explain import Explainer
from bootgate.gate.model import Gate
from bootgate.gate.runs import Source
from bootgate.machines.engine import open_engine
from bootgate.report import files
from bootgate.report.model import Image

pytestmark = [pytest.mark.real, pytest.mark.long]
REBUILD = Path(__file__).with_name("rebuild.sh").read_text()
BEFORE = """
mkdir -p srv/gone/deep srv/becomes-link srv/closed; cd srv
for name in gone/deep/a becomes-link/a becomes-folder edited owned linked; do echo 1 >$name; done
ln linked twin; ln -s one pointer
"""
AFTER = """
mkdir -p 'srv/new folder/"deep"' srv/becomes-folder srv/closed srv/empty; cd srv
printf '\\0' >'new folder/"deep"/<2>'; echo 2 >edited; echo 1 >owned; echo 1 >twin; echo 2 >linked
echo 1 >becomes-folder/a; ln -s closed becomes-link; ln -s two pointer; mkfifo pipe
chown 7:8 owned 'new folder'; chmod 4750 owned; chmod 700 closed
"""


@contextmanager
def compared(old, new):
    given = {"old": str(old), "new": str(new)}
    with images.opened(given, ClusterOptions()) as pair, compare.comparing(*pair) as comparison:
        yield comparison


def require_hybrid_of_every_change_is_the_new_image(old, new, scratch):
    with compared(old, new) as comparison:
        assert {"/srv/owned", "/srv/gone/deep/a", "/srv/pipe"} <= set(comparison.paths)
        hybrids = Hybrids(comparison, Symptom(kind="boot", name=""), scratch)
        for chosen, like in ((atoms(hybrids.parts()) - {Atom(FIXED)}, new), ({Atom(FIXED)}, old)):
            with hybrids.image(frozenset(chosen)) as name, compared(name, like) as again:
                assert again.paths == []


@pytest.fixture
def build(tmp_path):
    with open_engine("auto") as engine:
        tags = []

        def make(script):
            (setup := tmp_path / "setup.sh").write_text(script)
            tags.append(f"localhost/bootgate-test-{os.getpid()}:{len(tags)}")
            return build_node_image(engine, "1.34", setup, tags[-1]).ref

        yield make
        engine.run("rmi", *tags, check=False)


def test_container_hybrid_has_exactly_the_chosen_files(build, tmp_path):
    old, new = (build(f"set -e; cd /{script}") for script in (BEFORE, AFTER))

    require_hybrid_of_every_change_is_the_new_image(old, new, tmp_path)


def test_what_an_engine_covers_or_does_not_export_is_compared(tmp_path):
    covered = ["/etc/hostname", "/etc/hosts", "/etc/mtab", "/etc/resolv.conf"]

    def image(word):
        marked = {"content": "", "pax_headers": {"SCHILY.xattr.user.zone": word}}
        files = dict.fromkeys(covered, f"{word}\n") | {"/srv/x": marked}
        (part := tmp_path / f"{word}-layer").write_bytes(layer(files).read())
        archives.assemble(tmp_path / f"{word}.tar", [], [part], host_arch(), [])
        return tmp_path / f"{word}.tar"

    with compared(image("old"), image("new")) as comparison:
        assert comparison.paths == [*covered, "/srv/x"]
        assert comparison.describe("/etc/hosts").lines == ["-1: old", "+1: new"]
        assert comparison.describe("/srv/x").details == ["extended attributes user.zone"]


def disk(place, script):
    """With /srv on a partition of its own."""
    held = {"etc/os-release": "ID=test\n", "etc/fstab": "/dev/vda2 /srv ext4\n", "srv/hidden": ""}
    root = ext4(folder(place / "root", held))
    subprocess.run(["sh", "-ec", script], cwd=place, check=True)
    return partitioned(place / "disk.raw", root, ext4(place / "srv"))


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give files away")
def test_disk_hybrid_has_exactly_the_chosen_files(tmp_path):
    old, new = disk(tmp_path / "old", BEFORE), disk(tmp_path / "new", AFTER)

    require_hybrid_of_every_change_is_the_new_image(old, new, tmp_path)


def test_bisect_names_one_line_among_200_changes(build, tmp_path):
    defect = "echo KUBELET_EXTRA_ARGS=--no-such-flag >/etc/default/kubelet\n"
    good, bad = build(f"MONTH=1\n{REBUILD}"), build(f"MONTH=2\n{REBUILD}{defect}")
    (profile := tmp_path / "one.yaml").write_text("provider: kind\ncni: flannel\nworkers: 0\n")
    command = [sys.executable, "-m", "bootgate", "bisect", "--good", good, "--bad", bad]

    subprocess.run(
        [*command, "--profile", profile, "--out", tmp_path, "--", "-k", "reaches_every_node"],
        check=True,
    )

    found = json.loads((tmp_path / "bisect.json").read_text())
    assert [each["path"] for each in found["culprits"]] == ["/etc/default/kubelet"]
    assert found["trials"] <= 12


def test_gate_lists_a_change_that_no_report_holds(build, tmp_path):
    tags = build("true"), build("echo 'iptables -P FORWARD DROP' >/srv/site.sh")
    with images.opened(dict(zip("ab", tags, strict=True)), ClusterOptions()) as pair:
        old, new = (Image(ref=each.name, digest=each.digest) for each in pair)
    gate = Gate(verdict="pass", reason="", baseline=old, candidate=new)
    sides = [Source(role, tmp_path / role, image=tag) for role, tag in zip("ab", tags, strict=True)]

    Explainer(*sides, ClusterOptions(), None).explain(gate, files.not_run(""))

    assert [(each.what, each.summary) for each in gate.changes] == [("/srv/site.sh", "added")]
    assert json.loads((tmp_path / "diff.json").read_text())["files"][0]["path"] == "/srv/site.sh"
