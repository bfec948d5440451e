"""What needs no engine: versions, archives, replacements, sources and the offline folder."""

import gzip
import json
import lzma
import shutil
import tarfile
from types import SimpleNamespace

import local_registry
import pytest

from bootgate.artifacts import gomod, registry
from bootgate.artifacts.images import (
    ImageResolver,
    Request,
    archives,
    derived,
    layers,
    offline,
    packaged_pods,
    releases,
    upstream,
)
from bootgate.artifacts.images.builder import Image, ImageBuilder
from bootgate.artifacts.images.model import Wanted
from bootgate.artifacts.images.references import matches
from bootgate.config.versions import Version, pins
from bootgate.core.errors import HostError, UsageError

CALICO = "quay.io/calico/node:v3.31.7"


@pytest.fixture
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("BOOTGATE_CACHE", str(tmp_path / "cache"))


def make_archive(folder, name="mine", arch="amd64"):
    layer = layers.write(folder / f"{name}.layer", {"hello": name.encode()})
    path = folder / f"{name}.tar"
    return path, archives.assemble(path, [f"example.com/{name}:dev"], [layer], arch, ["/hello"])


def replacing(*pairs):
    return ImageResolver(Request(replacements=tuple((n, str(r)) for n, r in pairs)), None, "amd64")


@pytest.mark.parametrize(
    ("wanted", "found"), [("1.32.2", "1.32.2"), ("v1.22.4", "1.22.4"), ("1.32", "1.32.3")]
)
def test_a_version_resolves_to_a_pinned_one(wanted, found):
    assert str(releases.choose(wanted, releases.in_packages(), "here")) == found


def test_a_missing_version_lists_the_nearest():
    with pytest.raises(UsageError, match=r"1\.27\.1 cannot be had here.*1\.25\.3, 1\.29\.4"):
        releases.choose("1.27.1", releases.in_packages(), "here")


def test_the_default_version_comes_from_either_source():
    default = Version.parse(pins()["default_kubernetes"])
    assert default in releases.in_registry()
    assert default in releases.in_packages()


@pytest.mark.parametrize("name", [CALICO, "quay.io/calico/node", "calico/node", "node"])
def test_names_that_match(name):
    assert matches(name, CALICO)


@pytest.mark.parametrize("name", ["ico/node", "calico", "docker.io/calico/node", "node:v3"])
def test_names_that_do_not_match(name):
    assert not matches(name, CALICO)


@pytest.mark.parametrize("compress", [bytes, gzip.compress, lzma.compress])
def test_a_replacement_keeps_its_id_under_a_name_of_its_own(own_cache, tmp_path, compress):
    path, image_id = make_archive(tmp_path)
    path.write_bytes(compress(path.read_bytes()))
    resolver = replacing(("calico/node", path), ("calico/typha", path))

    image = resolver.pod_image(CALICO)

    [member] = archives.members(image.archive)
    assert (member.id, member.names) == (image_id, (image.ref,))
    assert (image.digest, image.source) == (image_id, "named")
    assert image.ref != CALICO
    assert resolver.unused_replacements() == ["calico/typha"]


def test_the_longest_name_wins(own_cache, tmp_path):
    (loose, _), (exact, exact_id) = make_archive(tmp_path, "a"), make_archive(tmp_path, "b")
    resolver = replacing(("node", loose), ("calico/node", exact))
    assert resolver.pod_image(CALICO).digest == exact_id


def test_an_archive_of_several_images_gives_the_one_with_that_name(own_cache, tmp_path):
    files, manifest, ids = {}, [], {}
    for name in ("cni", "node"):
        path, ids[name] = make_archive(tmp_path, name)
        with tarfile.open(path) as tar:
            files |= {entry.name: tar.extractfile(entry).read() for entry in tar}
        manifest += json.loads(files["manifest.json"])
    files["manifest.json"] = json.dumps(manifest).encode()
    both = layers.write(tmp_path / "both.tar", files)

    assert replacing(("calico/node", both)).pod_image(CALICO).digest == ids["node"]
    with pytest.raises(UsageError, match="several images"):
        replacing(("typha", both)).pod_image("calico/typha:v3")


def test_a_replacement_for_another_architecture_is_refused(own_cache, tmp_path):
    path, _ = make_archive(tmp_path, arch="arm64")
    with pytest.raises(UsageError, match="built for arm64, but the nodes are amd64"):
        replacing(("node", path)).pod_image(CALICO)


@pytest.mark.parametrize(
    ("spoil", "complaint"),
    [
        (lambda data: b"", "not an image archive"),
        (lambda data: data[:3000], "cut short"),
        (lambda data: gzip.compress(data)[:300], "cut short"),
        (lambda data: data.replace(b'"Config"', b'"Confi_"'), "damaged"),
        (lambda data: data.replace(b'"linux"', b'"plan9"'), "holds no image"),
    ],
)
def test_a_bad_archive_is_refused_by_name(tmp_path, spoil, complaint):
    path, _ = make_archive(tmp_path)
    path.write_bytes(spoil(path.read_bytes()))
    with pytest.raises(UsageError, match=f"{path}.*{complaint}"):
        archives.members(path)


def test_a_missing_archive_is_not_taken_for_a_reference():
    with pytest.raises(UsageError, match=r"no image archive at out/node\.tar"):
        replacing(("node", "out/node.tar"))


def test_a_package_build_stands_in_for_its_upstream_image_alone():
    assert all(map(packaged_pods.name_of, pins()["images"].values()))
    assert packaged_pods.name_of("docker.io/flannel/flannel:v0.24.4") == "flannel"
    with pytest.raises(HostError, match="cannot be had"):
        replacing().pod_image("example.com/fork/flannel:v1", "manifest")


def test_an_image_that_no_package_holds_says_how_to_supply_it():
    with pytest.raises(HostError, match="--replace-image calico/node="):
        replacing().pod_image(CALICO)


@pytest.mark.parametrize(
    ("content", "destination", "complaint"),
    [
        (b"\x7fELF\x02\x01" + bytes(12) + b"\xb7\0", "/usr/bin/kubelet", "built for arm64"),
        (b"\xcf\xfa\xed\xfe", "/usr/bin/kubelet", "macOS"),
        (b"text", "/tmp/file", "mounts over"),
        (b"text", "/etc/../run/file", "not the absolute path"),
    ],
)
def test_a_node_file_that_cannot_work_is_refused(tmp_path, content, destination, complaint):
    (tmp_path / "file").write_bytes(content)
    with pytest.raises(UsageError, match=complaint):
        derived.Changes(Request(node_files=((tmp_path / "file", destination),)), "amd64")


def test_an_image_is_used_by_its_id_since_its_tag_may_move(own_cache, tmp_path):
    words = []
    builder = ImageBuilder(
        SimpleNamespace(name="docker", run=lambda *args, **_: words.extend(args))
    )
    image = Image("node:new", "sha256:1", "amd64", (), (), {})

    builder.save(image, tmp_path / "saved")
    with builder.draft("derived", image, ["true"]):
        pass

    assert (words.count(image.id), words.count(image.ref)) == (2, 0)


def test_only_matching_blank_imports_are_left_out():
    code = '\t"a/udp"\n\t_ "a/udp"\n\t_ "a/vxlan"\n'
    assert gomod.without_imports(code, "/udp$") == '\t"a/udp"\n\t_ "a/vxlan"\n'


@pytest.fixture
def exported(own_cache, tmp_path):
    resolver = replacing(("node", make_archive(tmp_path)[0]))
    image = resolver.pod_image(CALICO)
    resolver.export(tmp_path / "assets")
    shutil.rmtree(tmp_path / "cache")
    return tmp_path / "assets", image


def test_assets_serve_what_was_exported_and_nothing_else(exported):
    folder, original = exported
    resolver = ImageResolver(Request(assets=folder), None, "amd64")

    image = resolver.pod_image(CALICO)

    assert (image.ref, image.source) == (original.ref, "assets")
    assert archives.members(image.archive)[0].id == original.digest
    with pytest.raises(UsageError, match=r"does not hold the image ghcr\.io/flannel"):
        resolver.pod_image(upstream("flannel"))
    with pytest.raises(UsageError, match="is for amd64, but the nodes are arm64"):
        ImageResolver(Request(assets=folder), None, "arm64")


@pytest.mark.parametrize("place", ["file", "engine", None])
def test_assets_stand_in_only_for_a_named_image_that_is_not_here(exported, monkeypatch, place):
    folder, _ = exported
    named = str(make_archive(folder.parent, "node")[0]) if place == "file" else "node:new"
    rebuilt = SimpleNamespace(id="sha256:new", arch="amd64")
    builder = SimpleNamespace(find=lambda _: place and rebuilt, load=lambda _: rebuilt)
    monkeypatch.setattr("bootgate.artifacts.images.resolver.ImageBuilder", lambda _: builder)
    monkeypatch.setattr(offline.Folder, "has_node", lambda *_: True)
    monkeypatch.setattr(offline.Folder, "node", lambda *_: offline.Node(None, named, "sha256:old"))
    resolver = ImageResolver(Request(image=named, assets=folder), "an engine", "amd64")

    assert resolver._find(builder, Wanted(named), "")[-1] == ("named" if place else "assets")


def test_damaged_assets_are_refused(exported):
    folder, _ = exported
    next((folder / "blobs").iterdir()).write_bytes(b"cut")
    with pytest.raises(UsageError, match="missing or damaged"):
        ImageResolver(Request(assets=folder), None, "amd64").pod_image(CALICO)
    (folder / offline.INDEX).write_text('{"format": 2, "arch": "amd64"}')
    with pytest.raises(UsageError, match="format"):
        ImageResolver(Request(assets=folder), None, "amd64")


@pytest.mark.real
def test_where_a_registry_answers_images_are_pulled_and_never_built(tmp_path, monkeypatch):
    monkeypatch.delenv("BOOTGATE_IMAGE_SOURCE")
    with local_registry.running(tmp_path) as host:
        local_registry.push(host, "calico/node", "v3.31.7", ["amd64", "arm64"])
        resolver = ImageResolver(
            Request(access=registry.RegistryConfig(f"http://{host}")), None, "arm64"
        )

        image = resolver.pod_image(CALICO)

        [member] = archives.members(image.archive)
        assert (image.ref, image.source, image.digest) == (CALICO, "registry", member.id)
        assert member.arch == "arm64"
        with pytest.raises(HostError, match="no such image"):
            resolver.pod_image(upstream("flannel"))


@pytest.mark.real
def test_in_ci_one_silent_registry_fails_the_run(tmp_path, monkeypatch):
    monkeypatch.delenv("BOOTGATE_IMAGE_SOURCE")
    monkeypatch.setenv("CI", "true")
    with local_registry.running(tmp_path) as gone:
        pass
    with local_registry.running(tmp_path) as host:
        monkeypatch.setitem(pins(), "images", {"other": f"{host}/other:v1"})
        with pytest.raises(HostError, match="cannot pull"):
            replacing().pod_image(f"{gone}/flannel:v1")
