"""The generated pod images are sound, so that a refusal is the node's doing."""

import gzip
import hashlib
import io
import json
import re
import runpy
import tarfile

import pytest
import zstandard

from bootgate.core import paths
from bootgate.core.errors import ClusterError
from bootgate.workloads import oci, views

_MODULE = runpy.run_path(str(paths.SCENARIOS / "odd_images.py"))
ODD = [each for group in _MODULE.values() if isinstance(group, list) for each in group]
BASE = oci.Layer("sha256:base", 1, "sha256:unpacked")


def digest(content):
    return f"sha256:{hashlib.sha256(content).hexdigest()}"


def unpack(media_type, content):
    if media_type.endswith("zstd"):
        return zstandard.ZstdDecompressor().stream_reader(content, read_across_frames=True).read()
    return gzip.decompress(content) if media_type.endswith("gzip") else content


def test_each_has_a_name_of_its_own_that_a_container_may_have():
    names = [each.name for each in ODD]

    assert len(set(names)) == len(names) > 40
    assert all(re.fullmatch(r"[a-z][a-z0-9-]{0,61}[a-z0-9]", name) for name in names)


@pytest.mark.parametrize("arch", ["amd64", "arm64"])
@pytest.mark.parametrize("odd", ODD, ids=lambda odd: odd.name)
def test_one_manifest_is_the_nodes_and_its_layers_match_their_digests(odd, arch):
    builder = oci.Builder(BASE, arch)

    def content(descriptor):
        blob = builder.blobs[descriptor["digest"]]
        assert (digest(blob), len(blob)) == (descriptor["digest"], descriptor["size"])
        return blob

    def manifests(descriptor):
        document = json.loads(content(descriptor))
        members = document.get("manifests")
        return [found for each in members for found in manifests(each)] if members else [document]

    tars = odd.layers(b"\x7fELF") if callable(odd.layers) else odd.layers
    every = [(m, json.loads(content(m["config"]))) for m in manifests(odd.form(builder, tars, {}))]

    ((own, config),) = [e for e in every if (e[1]["os"], e[1]["architecture"]) == ("linux", arch)]
    layers = [unpack(each["mediaType"], content(each)) for each in own["layers"][1:]]
    assert layers == tars
    assert config["rootfs"]["diff_ids"] == [BASE.unpacked, *map(digest, layers)]
    for layer in layers:
        with tarfile.open(fileobj=io.BytesIO(layer)) as archive:
            archive.getmembers()


def test_container_that_ran_and_saw_something_else_is_told_in_words():
    seen = views.View({"user": "0:0", "names /d": "kept"})

    assert seen.against({"names /d": "kept"}) == ""
    assert seen.against({"user": "7:7"}) == "the container sees user as '0:0', not '7:7'"


@pytest.mark.parametrize(
    "said",
    [
        "rpc error: code = DeadlineExceeded desc = context deadline exceeded",
        'failed to reserve container name "a_0": name "a_0" is reserved for "3f9c"',
        "failed to extract layer: write /var/lib/containerd/x: no space left on device",
    ],
)
def test_runtime_that_could_not_answer_has_not_refused(said):
    with pytest.raises(ClusterError):
        views.definite(said)
