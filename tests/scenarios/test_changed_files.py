"""What a fault in a file leaves of that file."""

from types import SimpleNamespace

from bootgate import faults
from bootgate.core import process
from bootgate.core.scope import Scope


def run(script, *words, **options):
    return process.run(["sh", "-c", script, "sh", *words], timeout=30, **options)


def test_file_behind_a_link_keeps_its_mode(tmp_path):
    file, link = tmp_path / "config.yaml", tmp_path / "link.yaml"
    file.write_bytes(b"old")
    file.chmod(0o600)
    link.symlink_to(file)
    shell = SimpleNamespace(run=run, read=lambda path: run('cat "$1"', path).stdout_bytes)
    node = SimpleNamespace(name="worker", shell=shell)

    def state():
        return file.read_bytes(), file.stat().st_mode & 0o777

    with Scope().active(), faults.change_file(node, str(link), b"new"):
        during = state()

    assert (during, state()) == ((b"new", 0o600), (b"old", 0o600))
