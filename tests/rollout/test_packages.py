"""What an upgrade in place removes, and when."""

import os
import struct
import subprocess
import tarfile
from types import SimpleNamespace

import pytest
from tar_images import TarImage, link

from bootgate.changes import compare
from bootgate.rollout import packages


def node_in(root):
    """It unpacks into that folder, and runs no other command."""

    def stream(source, *command):
        argv = [root if word == "/" else word for word in command]
        assert root in argv
        subprocess.run(argv, input=source.read_bytes(), cwd=root, check=True)

    return SimpleNamespace(shell=SimpleNamespace(stream=stream, run=lambda *_, **__: None))


def test_accounts_that_were_made_on_the_node_outlast_the_new_images_list(tmp_path):
    root, agent = "root:x:0:0::/root:/bin/", "agent:x:900:900::/:\n"
    old = TarImage("old", {"/etc/passwd": f"{root}sh\n"})
    new = TarImage("new", {"/etc/passwd": f"{root}bash\n{agent}"})
    (etc := tmp_path / "root/etc").mkdir(parents=True)
    (etc / "passwd").write_text(f"{root}sh\nops:x:1000:1000::/:\n")
    (etc / "group").write_text("ops:x:1000:\n")

    with compare.comparing(old, new) as comparison:
        found = packages.of(comparison, tmp_path)
    found.install_the_rest(node_in(etc.parent))

    assert (etc / "passwd").read_text() == f"{root}bash\n{agent}ops:x:1000:1000::/:\n"
    assert (etc / "group").read_text() == "ops:x:1000:\n"


def test_only_a_folder_in_the_way_goes_before_the_new_files_are_there(tmp_path):
    old = {"/usr/lib/libpcre.so.3": "a", "/usr/share/doc/a/README": "a", "/etc/hosts": "a"}
    new = {"/usr/lib/libpcre2.so.0": "b", "/usr/share/doc/a": link("b")}
    new["/usr/share/doc/b/README"] = "b"

    with compare.comparing(TarImage("old", old), TarImage("new", new)) as comparison:
        found = packages.of(comparison, tmp_path)

    assert found.in_the_way == ["/usr/share/doc/a"]
    assert found.removed == ["/usr/lib/libpcre.so.3"]


def test_a_file_whose_name_only_begins_as_one_of_the_machines_own_is_upgraded(tmp_path):
    own = ["/etc/hosts", "/etc/fstab", "/etc/ssh/ssh_host_rsa_key", "/var/lib/a", "/boot/a"]
    others = ["/etc/hosts.allow", "/etc/hosts.deny", "/etc/resolv.conf.head"]
    old, new = (TarImage(each, dict.fromkeys([*own, *others], each)) for each in ("old", "new"))

    with compare.comparing(old, new) as comparison:
        found = packages.of(comparison, tmp_path)

    with tarfile.open(found.rest) as tar:
        assert [f"/{name}" for name in tar.getnames()] == others


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file capabilities")
def test_a_new_program_keeps_its_capabilities(tmp_path):
    net_raw = struct.pack("<5I", 0x02000001, 1 << 13, 0, 0, 0)
    headers = {"SCHILY.xattr.security.capability": net_raw.decode()}
    new = TarImage("new", {"/usr/bin/kubeadm": {"content": "a", "pax_headers": headers}})
    (root := tmp_path / "root").mkdir()

    with compare.comparing(TarImage("old", {}), new) as comparison:
        found = packages.of(comparison, tmp_path)
    found.install_kubeadm(node_in(root))

    assert os.getxattr(root / "usr/bin/kubeadm", "security.capability") == net_raw
