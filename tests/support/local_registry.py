"""Debian's registry server on loopback, and small images to put in it."""

import gzip
import hashlib
import io
import json
import re
import subprocess
import tarfile
from contextlib import contextmanager

import requests
import tenacity

from bootgate.artifacts import debian

OCI = "application/vnd.oci.image"
LOGIN = "puller", "open-sesame"
_ACCOUNT = "puller:$2b$04$twJQ63TjTGBRZVRInqXP3e7mUfHinuRT0NjrF/mU/It3Vj7qw063O\n"


@contextmanager
def running(folder, *, beside=None, private=False, **http):
    """Yield `host:port`. Servers given the same folder hold the same images.

    With `beside`, it listens in that process's network namespace. A private one wants LOGIN.
    """
    config = {
        "version": 0.1,
        "storage": {"filesystem": {"rootdirectory": str(folder / "storage")}},
        "http": {"addr": "127.0.0.1:0", **http},
    }
    stem = folder / "-".join(["server", *http, str(beside)])
    if private:
        (accounts := folder / "htpasswd").write_text(_ACCOUNT)
        config["auth"] = {"htpasswd": {"realm": "tests", "path": str(accounts)}}
    stem.with_suffix(".yaml").write_text(json.dumps(config))
    argv = debian.launcher(debian.unpacked(["docker-registry"]), "usr/bin/docker-registry")
    argv += ["serve", stem.with_suffix(".yaml")]
    argv = ["nsenter", f"--net=/proc/{beside}/ns/net", *argv] if beside else argv
    log = stem.with_suffix(".log")
    with log.open("w") as out, subprocess.Popen(argv, stdout=out, stderr=out) as server:
        try:
            yield _address(log)
        finally:
            server.kill()


@tenacity.retry(stop=tenacity.stop_after_delay(60), wait=tenacity.wait_fixed(0.05), reraise=True)
def _address(log):
    found = re.search(r"listening on (127\.0\.0\.1:\d+)", log.read_text())
    assert found, log.read_text()
    return found[1]


def push(host, repository, tag, arches):
    """Push an image whose /arch names its architecture; an index if there are several."""
    base = f"http://{host}/v2/{repository}"
    images = [_push_image(base, tag, arch) for arch in arches]
    if len(images) == 1:
        return images[0]["digest"]
    return _put_manifest(base, tag, f"{OCI}.index.v1+json", manifests=images)["digest"]


def _push_image(base, tag, arch):
    layer = io.BytesIO()
    with tarfile.open(fileobj=layer, mode="w") as tar:
        member = tarfile.TarInfo("arch")
        member.size = len(arch)
        tar.addfile(member, io.BytesIO(arch.encode()))
    platform = {"os": "linux", "architecture": arch}
    rootfs = {"type": "layers", "diff_ids": [_digest(layer.getvalue())]}
    config = json.dumps({**platform, "rootfs": rootfs, "config": {"Cmd": ["/arch"]}}).encode()
    manifest = _put_manifest(
        base,
        tag,
        f"{OCI}.manifest.v1+json",
        config=_put_blob(base, f"{OCI}.config.v1+json", config),
        layers=[_put_blob(base, f"{OCI}.layer.v1.tar+gzip", gzip.compress(layer.getvalue()))],
    )
    return {**manifest, "platform": platform}


def _put_blob(base, media_type, content):
    place = requests.post(f"{base}/blobs/uploads/", timeout=30).headers["Location"]
    return _put(f"{place}&digest={_digest(content)}", media_type, content)


def _put_manifest(base, tag, media_type, **fields):
    content = json.dumps({"schemaVersion": 2, "mediaType": media_type, **fields}).encode()
    return _put(f"{base}/manifests/{tag}", media_type, content)


def _put(url, media_type, content):
    requests.put(url, content, headers={"Content-Type": media_type}, timeout=30).raise_for_status()
    return {"mediaType": media_type, "digest": _digest(content), "size": len(content)}


def _digest(content):
    return f"sha256:{hashlib.sha256(content).hexdigest()}"
