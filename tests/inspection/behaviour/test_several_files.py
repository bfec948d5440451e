"""How a script hands over the files of a snapshot's folder."""

from types import SimpleNamespace

from bootgate.core import process
from bootgate.inspection.subject import Target


def run(script, *args, **how):
    return process.run(["sh", "-c", script, "sh", *args], **how)


def test_a_script_gives_several_files_and_keeps_its_arguments():
    target = Target("node", SimpleNamespace(run=run))
    script = 'for name; do heading "$name"; printf "of %s" "$name"; done'

    assert target.files(script, "/a b", "/100%") == {"/a b": "of /a b", "/100%": "of /100%"}
