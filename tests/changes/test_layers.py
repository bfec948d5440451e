"""The files that an image's layers add up to."""

import gzip
import io
import tarfile

import pytest
import zstandard
from tar_images import FOLDER, TarImage, layer, link

from bootgate.changes import tree

BELOW = {"/d/a": "a", "/d/sub/b": "b", "/e": "e"}


def files(tmp_path, *above):
    found = tree.read(TarImage("image", BELOW, *above), tmp_path / "spool")
    return {path: found.text(path) for path, e in found.entries.items() if e.kind != "directory"}


@pytest.mark.parametrize(
    ("above", "left"),
    [
        ({"/e": "new"}, {**BELOW, "/e": "new"}),
        ({"/.wh.d": ""}, {"/e": "e"}),
        ({"/.wh.absent": ""}, BELOW),
        ({"/etc/hosts": ""}, {**BELOW, "/etc/hosts": ""}),
        ({"/etc/hosts": {"mode": 0o755}}, BELOW),
        ({"/d/.wh..wh..opq": "", "/d/c": "c"}, {"/d/c": "c", "/e": "e"}),
        ({"/d/-/c": "c", "/d/.wh..wh..opq": ""}, {"/d/-/c": "c", "/e": "e"}),
        ({"/d": link("e")}, {"/d": None, "/e": "e"}),
        ({"/e": FOLDER, "/e/f": "f", "/d": FOLDER}, {"/d/a": "a", "/d/sub/b": "b", "/e/f": "f"}),
        ({"/twin": {"type": tarfile.LNKTYPE, "linkname": "e"}}, {**BELOW, "/twin": "e"}),
    ],
)
def test_a_layer_changes_those_below(tmp_path, above, left):
    assert files(tmp_path, layer(above)) == left


@pytest.mark.parametrize("compress", [gzip.compress, zstandard.compress])
def test_a_layer_may_be_compressed_or_empty(tmp_path, compress):
    packed = io.BytesIO(compress(layer({"/e": "new"}).read()))

    assert files(tmp_path, packed, layer({}), io.BytesIO())["/e"] == "new"


def test_the_content_that_is_fetched_is_the_topmost(tmp_path):
    top = layer({"/bin": b"\0new"})
    found = tree.read(TarImage("image", {"/bin": b"\0old"}, top), tmp_path / "spool")
    top.seek(0)

    found.fetch(["/bin"], tmp_path)

    assert (tmp_path / found.entries["/bin"].digest).read_bytes() == b"\0new"
