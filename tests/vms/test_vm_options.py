"""Which files are disks, and what a profile may say about the machines that boot them."""

import gzip
import tarfile

import pytest

from bootgate.config.profile.options import ClusterOptions
from bootgate.core.errors import UsageError

QCOW2 = b"QFI\xfb" + bytes(600)
RAW = bytes(510) + b"\x55\xaa"


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "disk").write_bytes(QCOW2)
    for name, mode in (("key", 0o600), ("open-key", 0o644), ("key.pub", 0o600)):
        (tmp_path / name).touch()
        (tmp_path / name).chmod(mode)


@pytest.fixture
def resolve(tmp_path):
    def resolve(keys, image="disk", provider="kubeadm"):
        (tmp_path / "own.yaml").write_text(f"provider: {provider}\ncni: flannel\n{keys}\n")
        return ClusterOptions("own.yaml", image=image).resolve()

    return resolve


@pytest.mark.parametrize("content", [QCOW2, RAW, b"KDMV", gzip.compress(RAW)], ids=range(4))
@pytest.mark.parametrize("name", ["ubuntu-2404-kube-v1.34.3", "node.tar", "a,b c.qcow2"])
def test_a_disk_is_told_by_its_content_and_takes_the_default_profile(tmp_path, content, name):
    (tmp_path / name).write_bytes(content)

    profile = ClusterOptions(image=name).resolve()

    assert (profile.name, profile.provider, profile.vm.cpus) == ("kubeadm-flannel", "kubeadm", 2)


def test_a_containers_archive_is_no_disk_whatever_its_name(tmp_path):
    (tmp_path / "manifest.json").write_text("[]")
    with tarfile.open(tmp_path / "node.img", "w:gz") as tar:
        tar.add("manifest.json")

    assert ClusterOptions(image="node.img").resolve().vm is None


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("node.qcow2", b"", "is no disk"),
        ("node.raw", b"<html>404</html>", "is no disk"),
        ("node.raw.gz", gzip.compress(b"<html>404</html>"), "is no disk"),
        ("node.raw.gz", gzip.compress(RAW)[:15], "cut short"),
        ("node", b'# Disk DescriptorFile\nRW 8 FLAT "other" 0\n', "in other files"),
        ("node.ovf", b"<Envelope/>", "pack them as an OVA"),
    ],
    ids=range(6),
)
def test_what_cannot_be_booted_is_refused(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)

    with pytest.raises(UsageError, match=message):
        ClusterOptions(image=name).resolve()


def test_a_misspelt_disk_is_not_taken_for_a_reference():
    with pytest.raises(UsageError, match=r"node\.vhd\.xz"):
        ClusterOptions(image="node.vhd.xz").resolve()


def test_as_a_container_a_disk_keeps_its_profile_and_child_runs_are_told(tmp_path):
    options = ClusterOptions(image="disk", as_container=True)

    assert (options.resolve().name, options.resolve().vm) == ("kind-flannel", None)
    assert "--as-container" in options.argv()
    (tmp_path / "vm.yaml").write_text("provider: kubeadm\ncni: flannel\nvm: {cpus: 4}\n")
    with pytest.raises(UsageError, match="does not go with `vm`"):
        ClusterOptions("vm.yaml", image="disk", as_container=True).resolve()


@pytest.mark.parametrize("size", ["4G", "4 GiB", "4gb", "4096", "4096Mi"])
def test_memory_is_read_as_people_write_it(resolve, size):
    profile = resolve(f"vm: {{memory: {size}, firmware: UEFI}}")

    assert (profile.vm.memory, profile.vm.firmware) == (4096, "uefi")
    assert type(profile).model_validate_json(profile.model_dump_json()) == profile


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("vm: {cpus: 1}", "own.yaml:3: cpus: use 2"),
        ("vm: {memory: 4}", "that is 4 MiB"),
        ("vm: {memory: '4G,slots=2'}", "not a size"),
        ("vm: {firmware: efi}", "did you mean uefi"),
        ("vm: {user: ops}", "go together"),
        ('vm: {user: "a\\nProxyCommand b", identityFile: key}', "not a user name"),
        ("vm: {user: ops, identityFile: key.pub}", "public half"),
        ("vm: {user: ops, identityFile: open-key}", "chmod 600"),
        ("controlPlanes: 3", "no load balancer"),
        ("hosts: [{ssh: a, role: control-plane, disposable: true}]", "already run their image"),
    ],
)
def test_a_mistake_in_the_profile_is_named(resolve, keys, message):
    with pytest.raises(UsageError, match=message):
        resolve(keys)


def test_vm_keys_are_never_ignored(resolve):
    for image in (None, "node:1"):
        with pytest.raises(UsageError, match="must be a disk"):
            resolve("vm: {cpus: 4}", image)


def test_a_users_kind_profile_is_not_rewritten(resolve):
    with pytest.raises(UsageError, match="kind cannot boot a disk"):
        resolve("", provider="kind")
