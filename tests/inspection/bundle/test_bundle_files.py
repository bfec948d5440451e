"""`bootgate diagnose BUNDLE`, with good bundles and with bad ones."""

import gzip
import io
import json
import subprocess
import sys
import tarfile

import pytest
import recordings

from bootgate.core.errors import UsageError
from bootgate.inspection import bundle as bundles
from bootgate.inspection.bundle import collect
from bootgate.inspection.subjects.boot import Boot, Trouble
from bootgate.inspection.subjects.firewall import Firewall
from bootgate.inspection.subjects.mounts import Mounts
from bootgate.inspection.subjects.processes import Processes
from bootgate.inspection.subjects.programs import Programs


@pytest.fixture
def saved(tmp_path):
    bundles.save(recordings.load("bridge-removed"), tmp_path / "evidence-1.tar.gz")
    return tmp_path / "evidence-1.tar.gz"


def diagnose(*words):
    argv = [sys.executable, "-m", "bootgate", "diagnose", *map(str, words)]
    return subprocess.run(argv, capture_output=True, text=True, check=False)


def archive(path, *entries):
    with tarfile.open(path, "w:gz") as tar:
        for name, content in entries:
            entry = tarfile.TarInfo(name)
            if isinstance(content, str):
                entry.type, entry.linkname, content = tarfile.SYMTYPE, content, b""
            entry.size = len(content)
            tar.addfile(entry, io.BytesIO(content))
    return path


def test_fault_is_exit_1_and_json(saved):
    done = diagnose(saved, "--json")

    assert done.returncode == 1
    assert json.loads(done.stdout)["findings"][0]["id"] == "cni-plugin-missing"


def test_healthy_bundle_is_exit_0(tmp_path):
    bundles.save(recordings.load("healthy-kind-flannel"), tmp_path / "b.tar.gz")

    done = diagnose(tmp_path / "b.tar.gz")

    assert (done.returncode, done.stdout) == (0, "No fault found.\n")


def test_bad_bundle_is_exit_2(saved):
    saved.write_bytes(saved.read_bytes()[:-200])

    done = diagnose(saved, "--json")

    assert (done.returncode, done.stdout) == (2, "")
    assert "cut short" in done.stderr


def test_unpacked_or_uncompressed_bundle_reads_the_same(saved, tmp_path):
    subprocess.run(["tar", "-xzf", saved, "-C", tmp_path], check=True)
    (tmp_path / "plain.tar").write_bytes(gzip.decompress(saved.read_bytes()))

    for other in (tmp_path, tmp_path / "evidence", tmp_path / "plain.tar"):
        assert bundles.load(other) == bundles.load(saved)


@pytest.mark.parametrize("compressed", [True, False])
def test_bundle_cut_anywhere_is_refused(saved, compressed):
    whole = saved.read_bytes() if compressed else gzip.decompress(saved.read_bytes()).rstrip(b"\0")

    for length in (*range(0, len(whole), 512), len(whole) - 1):
        saved.write_bytes(whole[:length])
        with pytest.raises(UsageError, match="not an evidence bundle"):
            bundles.load(saved)


@pytest.mark.parametrize(
    ("entry", "said"),
    [
        (("notes.txt", b"hello"), "it has no bundle.json"),
        (("bundle.json", b"[1]"), "not an evidence bundle"),
        (("bundle.json", b"[" * 100_000), "not an evidence bundle"),
        (("bundle.json", b'{"format": 1}'), "taken: Field required"),
        (("bundle.json", b'{"format": 3}'), "this one has 3"),
        (("../outside", b"x"), "outside its folder"),
        (("/outside", b"x"), "outside its folder"),
        (("evidence/link", "../../outside"), "is a link"),
    ],
)
def test_foreign_archive_is_refused_and_nothing_is_written(tmp_path, monkeypatch, entry, said):
    (tmp_path / "here").mkdir()
    monkeypatch.chdir(tmp_path / "here")

    with pytest.raises(UsageError, match=said):
        bundles.load(archive(tmp_path / "here/b.tar.gz", entry))

    assert sorted(path.name for path in tmp_path.rglob("*")) == ["b.tar.gz", "here"]


def test_small_file_that_unpacks_to_too_much_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(bundles, "MAX_BYTES", 8 << 20)
    (tmp_path / "b.tar.gz").write_bytes(gzip.compress(bytes(1 << 20)) * 10)

    with pytest.raises(UsageError, match="too large"):
        bundles.load(tmp_path / "b.tar.gz")


def test_results_folder_points_to_its_bundle(saved):
    with pytest.raises(UsageError, match=saved.name):
        bundles.load(saved.parent)


def test_files_of_the_first_format_reach_their_subjects():
    bundle = recordings.load("healthy-kind-flannel")
    node = bundle.snapshot(bundle.about.nodes[0])

    assert bundle.about.format == 1
    assert "rw" in next(each for each in node[Mounts].table if each.path == "/run").flags
    assert node[Programs].answers["runc"].works
    assert node.later[Firewall].saved
    assert node.later[Processes].all


@pytest.mark.parametrize("name", ["vault-token.service", "db-secret.path", "a\udcff.service"])
def test_a_units_trouble_is_read_back_after_redaction(name):
    trouble = Trouble({"Id": name}, "assert", ["/opt/secret is missing"], False, [])
    path = "nodes/a/troubles.json"

    stored = collect.redacted({path: json.dumps({name: trouble})}, [])[path]

    assert Boot.troubles.parse(stored) == {name: trouble}


@pytest.mark.parametrize("text", ["", "null"])
def test_a_record_may_hold_nothing(text):
    assert Boot.troubles.parse(text) == Programs.answers.parse(text) == {}
