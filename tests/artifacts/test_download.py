import hashlib
import io
import ssl
import tarfile

import pytest
import trustme
from loopback_http import closed_port, serving

from bootgate.artifacts import conda, download
from bootgate.core.errors import HostError, UsageError

BODY = b"payload " * 1000
SUM = hashlib.sha256(BODY).hexdigest()
WHOLE = (200, {}, BODY)
CUT = (200, {"Content-Length": len(BODY)}, BODY[:100])
LIMITED = (429, {"Retry-After": "0"}, b"")


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("BOOTGATE_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(download, "_PAUSES", (0, 0, 0))


def test_a_cached_file_needs_no_server_and_a_corrupt_one_heals():
    with serving(lambda _: WHOLE) as host:
        url = f"http://{host}/file.yaml"
        download.download(url, SUM).write_bytes(BODY.upper())
        assert download.download(url, SUM).read_bytes() == BODY
    assert download.download(url, SUM).read_bytes() == BODY


@pytest.mark.parametrize("mishap", [CUT, LIMITED, (503, {}, b"")])
def test_a_passing_mishap_is_retried(mishap):
    replies = iter([mishap, mishap, WHOLE])
    with serving(lambda _: next(replies)) as host:
        assert download.download(f"http://{host}/file", SUM).read_bytes() == BODY


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (CUT, "was cut"),
        (LIMITED, "rate limited"),
        ((429, {"Retry-After": "3600"}, b""), "pause of 3600 s .attempt 1"),
        ((200, {}, b"other"), f"wrong checksum: expected {SUM}"),
        ((404, {}, b""), "HTTP 404"),
    ],
)
def test_a_lasting_one_is_named_and_nothing_is_kept(reply, cause, tmp_path):
    with serving(lambda _: reply) as host, pytest.raises(HostError, match=cause):
        download.download(f"http://{host}/file", SUM)
    assert not list(tmp_path.rglob("file"))


def test_no_answer_is_reported_without_the_password():
    with pytest.raises(HostError, match=r"no answer.*refused") as caught:
        download.download(f"http://me:secret@{closed_port()}/file", SUM)
    assert "secret" not in str(caught.value)


def test_proxy_variables_are_honoured(monkeypatch):
    url = f"http://{closed_port()}/file"
    with serving(lambda request: WHOLE if request.path == url else (404, {}, b"")) as proxy:
        monkeypatch.setenv("no_proxy", "")
        monkeypatch.setenv("http_proxy", f"http://{proxy}")
        assert download.download(url, SUM).read_bytes() == BODY


def test_a_private_ca_must_be_named(tmp_path):
    authority, tls = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    with serving(lambda _: WHOLE, tls) as host:
        url = f"https://{host}/file"
        with pytest.raises(HostError, match="TLS failed"):
            download.download(url, SUM)
        with pytest.raises(UsageError, match="PEM"):
            download.download(url, SUM, ca=tmp_path / "absent.pem")
        assert download.download(url, SUM, ca=tmp_path / "ca.pem").read_bytes() == BODY


def test_an_old_style_conda_package_comes_from_a_mirror(monkeypatch):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:bz2") as tar:
        member = tarfile.TarInfo("bin/tool")
        member.size = len(BODY)
        tar.addfile(member, io.BytesIO(BODY))
    replies = {"/conda-forge/linux-64/tool-1.0-h0_0.tar.bz2": (200, {}, packed.getvalue())}
    checksum = hashlib.sha256(packed.getvalue()).hexdigest()
    with serving(lambda request: replies.get(request.path, (404, {}, b""))) as host:
        monkeypatch.setenv("CONDA_CHANNEL_ALIAS", f"http://{host}")
        with pytest.raises(HostError, match="wrong checksum"):
            conda.unpack("tool", "1.0", "h0_0", SUM, "linux-64")
        folder = conda.unpack("tool", "1.0", "h0_0", checksum, "linux-64")
    assert (folder / "bin/tool").read_bytes() == BODY
