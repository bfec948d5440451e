"""The package-built node image, and images derived from it, in a real engine."""

import secrets
import shlex
import shutil

import local_registry
import pytest

from bootgate.artifacts import registry, tools
from bootgate.artifacts.images import (
    ImageResolver,
    Request,
    archives,
    build_node_image,
    derived,
    layers,
    toolbox,
    upstream,
    userland,
)
from bootgate.artifacts.images.builder import ImageBuilder
from bootgate.config.versions import pins
from bootgate.core import events, process
from bootgate.core.errors import HostError, UsageError
from bootgate.machines import containers
from bootgate.machines.confinement import ENTER
from bootgate.machines.engine import open_engine

pytestmark = pytest.mark.real
KUBELET_SYSCTL = "/proc/sys/kernel/panic_on_oops"
# CAP_SYS_RAWIO, CAP_SYS_TIME and CAP_AUDIT_CONTROL
HOSTS_CAPABILITIES = 1 << 17 | 1 << 25 | 1 << 30
LACKING = ("cat", "ls", "rm", "stat", "awk", "find")


@pytest.fixture(scope="module")
def engine():
    with open_engine("auto") as engine:
        yield engine


@pytest.fixture
def node_image(engine):
    return lambda **asked: ImageResolver(Request(**asked), engine, engine.arch).node_image()


@pytest.fixture
def script(tmp_path):
    def write(text):
        (tmp_path / "setup.sh").write_bytes(text.encode())
        return tmp_path / "setup.sh"

    return write


@pytest.fixture
def tag(engine):
    name = f"localhost/bootgate-test/{secrets.token_hex(4)}:test"
    yield name
    engine.run("rmi", name, check=False)


def shell(engine, image, command, *options):
    flags = ["--rm", "--network=none", *options]
    return engine.run("run", *flags, image, "-c", command).stdout.strip()


def test_files_and_a_windows_script_change_only_the_derived_image(
    engine, node_image, script, tmp_path
):
    (tmp_path / "note").write_text("from a file")
    setup = script("\ufeff#!/bin/sh\r\nmv /sbin/note /etc/note\r\nrm /opt/cni/bin/bridge\r\n")
    plain = node_image()

    changed = node_image(node_setup=setup, node_files=((tmp_path / "note", "/sbin/note"),))

    look = "cat /etc/note; echo; readlink /sbin; ls /opt/cni/bin/bridge /bootgate-setup; true"
    assert shell(engine, changed.boot_ref, look, "--entrypoint=sh") == "from a file\nusr/sbin"
    assert (changed.ref, changed.digest) == (plain.ref, plain.digest)
    assert (changed.kubeadm, changed.removed_plugins) == (plain.kubeadm, ["bridge"])
    assert (len(changed.added), plain.added, plain.removed_plugins) == (2, [], [])


def test_a_failed_script_shows_its_output(node_image, script):
    with pytest.raises(UsageError, match=r"(?s)exited 7.*Error: out of luck"):
        node_image(node_setup=script("echo Error: out of luck; exit 7"))


def test_a_script_has_no_power_over_the_host(node_image, script):
    node_image(node_setup=script("sysctl -w vm.swappiness=$(sysctl -n vm.swappiness); true"))
    assert any("virtual machines" in one.name for one in events.logged() if one.kind == "warning")


def test_a_built_image_can_be_named(engine, node_image, script, tag):
    built = build_node_image(engine, "1.34", script("rm /opt/cni/bin/ptp"), tag)

    named = node_image(image=tag)

    assert (named.source, named.digest, named.kubeadm) == ("named", built.digest, built.kubeadm)
    assert (named.kubernetes, named.removed_plugins) == (built.kubernetes, ["ptp"])
    with pytest.raises(UsageError, match=f"holds Kubernetes {built.kubernetes}, but 1.33"):
        node_image(image=tag, kubernetes="1.33")


def test_a_script_has_neither_the_clock_nor_a_disk(node_image, script):
    look = "grep ^CapBnd /proc/self/status; find /dev -type b -o -name 'rtc*' -o -name 'watchdog*'"
    with pytest.raises(UsageError) as failed:
        node_image(node_setup=script(f"{look}; exit 1"))

    *_, name, bounds = str(failed.value).split()
    assert (name, int(bounds, 16) & HOSTS_CAPABILITIES) == ("CapBnd:", 0)


def test_a_build_takes_files_ahead_of_its_script(engine, script, tag, tmp_path):
    (tmp_path / "note").write_text("from a file")
    files = ((tmp_path / "note", "/srv/new/note"),)

    build_node_image(engine, "1.34", script("mv /srv/new/note /etc/note"), tag, files=files)

    assert shell(engine, tag, "cat /etc/note", "--entrypoint=sh") == "from a file"


@pytest.fixture
def foreign(engine, node_image, tag):
    """An image with nothing of bootgate's in it, after a change."""

    def make(change, entrypoint, command=()):
        builder = ImageBuilder(engine)
        words = ["sh", "-c", f"rm -r /usr/local/lib/bootgate; {change}"]
        with builder.draft(tag, builder.find(node_image().boot_ref), words) as draft:
            draft.start()
            draft.commit(entrypoint, command)
        return node_image(image=tag)

    return make


def as_a_node(engine, image, command):
    options = [*containers.system_options(engine), f"--entrypoint={derived.GUARD}"]
    flags = ["--rm", "--network=none", *options]
    return engine.run("run", *flags, image.boot_ref, "/bin/sh", "-c", command).stdout.split()


def test_the_guard_closes_the_host_for_a_foreign_image(engine, foreign):
    """All is read and nothing is tried, so that a broken guard cannot change this host."""
    image = foreign("rm /usr/bin/setpriv /usr/bin/mount", ["/sbin/init"])
    look = f"""
        stat -f -c %T {KUBELET_SYSCTL}; findmnt -no options -T /proc/sys/vm/swappiness
        sed -n 's/^CapBnd://p' /proc/1/status; wc -l </proc/swaps
        find /dev -xdev -type b -o -type c
    """

    kind, options, bounds, swaps, *devices = as_a_node(engine, image, look)

    assert (kind, options.split(",")[0], swaps) == ("tmpfs", "ro", "1")
    assert not int(bounds, 16) & HOSTS_CAPABILITIES
    harmless = "null zero full random urandom tty console kmsg fuse net/tun"
    assert {"/dev/null"} <= set(devices) <= {f"/dev/{name}" for name in harmless.split()}


def test_a_sysctl_that_the_kubelet_requires_gets_a_copy_unless_its_value_is_wrong(engine, foreign):
    image = foreign(
        "cd /etc/systemd/system; printf '[Unit]\\nRequires=tune.service' >kubelet.service.d/t.conf;"
        "printf '[Service]\\nExecStart=sysctl -w vm.max_map_count=262144 fs.nr_open=1M'"
        " >tune.service",
        [],
    )
    look = """cd /proc/sys/vm; stat -f -c %T max_map_count swappiness
        findmnt -no fsroot /proc/sys/fs/nr_open"""

    assert as_a_node(engine, image, look) == ["tmpfs", "proc", "/sys/net/ipv4/conf/lo/tag"]


def test_a_disk_that_a_node_makes_anew_stays_closed(engine, node_image):
    if engine.cgroup_version != 1 or engine.rootless:
        pytest.skip("on cgroup v2 it is systemd that attaches the rule")
    # No driver has this number, and only the permission is asked for.
    look = "for t in b c; do mknod /dev/$t $t 60 0; [ -r /dev/$t ] && echo $t; done"

    assert as_a_node(engine, node_image(), look) == ["c"]


CRI = '[plugins."io.containerd.grpc.v1.cri"'


@pytest.mark.parametrize(
    "files",
    [
        {},
        {"config.toml": f"version = 2\n{CRI}]\n  restrict_oom_score_adj = false # as shipped"},
        {"config.toml": f"version = 2\r\n{CRI}.cni]\r\nmax_conf_num = 2"},
        {
            "config.toml": f'version = 2\nimports = ["*.part"]\n{CRI}]\nenable_cdi = true',
            "site.part": f"version = 2\n{CRI}]\nstats_collect_period = 7",
            # With this many, containerd seldom lists them twice in the same order.
            **{f"{number}.part": "version = 2" for number in range(20)},
        },
    ],
    ids=["no file", "written out", "no such table", "an import replaces the table"],
)
def test_containerd_asks_for_no_oom_score_that_the_host_cannot_give(engine, node_image, files):
    writes = "".join(f"printf %s {shlex.quote(text)} >{name}; " for name, text in files.items())
    look = f"""
        mkdir /run/bootgate; cd /etc/containerd; rm *; {writes}
        {{ containerd config dump || containerd config default; }} >/run/before
        /usr/local/lib/bootgate/fit-containerd 2>/dev/null
        containerd config dump | diff /run/before - | grep '^>' | grep -v imports
    """

    changed = shell(
        engine, node_image().boot_ref, look, "--entrypoint=sh", "--volume=/var/lib/containerd"
    )

    assert changed.split() == [">", "restrict_oom_score_adj", "=", "true"]


@pytest.mark.parametrize(
    ("entrypoint", "command", "after_guard"),
    [
        (["/srv/prepare", "/sbin/init"], [], ["/srv/prepare", "/sbin/init"]),
        ([], ["/lib/systemd/systemd"], ["/lib/systemd/systemd"]),
        ([], ["bash"], []),
        (["/bin/bash"], [], []),
    ],
)
def test_the_guard_hands_over_to_whatever_boots_the_image(
    engine, foreign, entrypoint, command, after_guard
):
    image = foreign(":", entrypoint, command)

    boot = ImageBuilder(engine).find(image.boot_ref)
    assert [*boot.entrypoint, *boot.command] == [derived.GUARD, *after_guard]


def test_programs_that_the_image_lacks_are_for_bootgates_commands_alone(engine, foreign):
    image = foreign(f"cd /usr/bin && rm -r /kind {' '.join(LACKING)}", [])
    look = (
        f"PATH=$IMAGE_PATH command -v {' '.join(LACKING)};"
        "stat -c %u /etc | awk '{ print $1 + 1 }'; find /kind -type f -printf '%f '; cat /kind/*"
    )
    flags = ["--rm", "--network=none", f"--entrypoint={ENTER[0]}"]

    said = engine.run("run", *flags, image.boot_ref, *ENTER[1:], "sh", "-c", look).stdout

    assert said.split() == ["1", "version", f"v{image.kubernetes}"]
    assert image.added == [
        "cat, ls, rm, stat, awk, find in /opt/bootgate/tools, for bootgate's own commands alone",
        "/kind/version, which kind reads",
    ]


def test_a_toolbox_that_cannot_be_had_is_no_fault_of_the_image():
    with pytest.raises(HostError, match="the image lacks stat"):
        toolbox.files(["stat"], "s390x")


def test_a_named_image_never_falls_back(node_image, tag):
    with pytest.raises(HostError, match="has no image"):
        node_image(image=tag)


@pytest.mark.parametrize("name", ["probe", "haproxy"])
def test_an_archive_that_is_no_node_image_is_refused(engine, node_image, tmp_path, name):
    resolver = ImageResolver(Request(), None, engine.arch)
    image = resolver.probe().image if name == "probe" else resolver.pod_image(upstream(name))
    archive = shutil.copy(image.archive, tmp_path / "image.tar")
    with pytest.raises(UsageError, match="not a node image"):
        node_image(image=str(archive))


def test_a_replacement_may_be_an_image_in_the_engine(engine):
    own = ImageResolver(Request(), None, engine.arch).probe().image
    engine.run("load", "--input", own.archive)
    resolver = ImageResolver(Request(replacements=(("flannel", own.ref),)), engine, engine.arch)
    assert resolver.pod_image(upstream("flannel")).digest == own.digest


def test_the_upstream_node_image_is_pulled_by_digest_and_guarded(
    engine, node_image, tmp_path, monkeypatch
):
    files = {"kind/version": b"v1.34.3", **userland.MERGED_USR, "usr/bin/sh": layers.Link("dash")}
    layer = layers.write(tmp_path / "layer", files | userland.extract(["usr/bin/(dash|cat)"]))
    archives.assemble(tmp_path / "node.tar", ["node:test"], [layer], "amd64", ["/bin/sh"])
    monkeypatch.delenv("BOOTGATE_IMAGE_SOURCE")
    with local_registry.running(tmp_path) as host:
        push = [tools.crane(), "push", tmp_path / "node.tar", f"{host}/kindest/node:v1.34.3"]
        digest = process.run(push, timeout=60).stdout.strip().partition("@")[2]
        monkeypatch.setitem(pins()["kubernetes"]["kindest"], "1.34.3", digest)
        access = registry.RegistryConfig(f"http://{host}")

        pulled = node_image(kubernetes="1.34", access=access)

        with pytest.raises(HostError, match="no such image"):
            node_image(kubernetes="1.33", access=access)
    assert pulled.ref == f"docker.io/kindest/node:v1.34.3@{digest}"
    assert (pulled.source, pulled.digest, pulled.kubeadm) == ("registry", digest, {})
    assert ImageBuilder(engine).find(pulled.boot_ref).entrypoint[0] == derived.GUARD


def test_the_pause_image_lies_where_a_user_namespace_can_map_it(engine, node_image):
    snapshots = "/var/lib/containerd/io.containerd.snapshotter.v1.overlayfs/snapshots"
    without_links = f"find {snapshots} -type f -name catatonit -o -type f -name passwd"

    found = shell(engine, node_image().ref, without_links, "--entrypoint=sh")

    assert sorted(path.partition("/fs/")[2] for path in found.split()) == [
        "etc/passwd",
        "usr/bin/catatonit",
    ]
