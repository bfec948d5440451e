"""What cannot work is refused before an engine is started or a node image is fetched."""

import pytest

from bootgate.cluster import lifecycle
from bootgate.config.profile.options import ClusterOptions
from bootgate.core.errors import HostError, UsageError
from bootgate.machines.engine import kernel


@pytest.fixture
def refusal(tmp_path, monkeypatch):
    monkeypatch.setenv("BOOTGATE_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(kernel, "probe", lambda names: {name: name != "ipip" for name in names})
    monkeypatch.setattr(lifecycle, "open_engine", lambda _: pytest.fail("an engine was opened"))

    def refused(error, profile, for_elsewhere=False, **more):
        options = ClusterOptions(str(profile), engine="private", **more)
        with pytest.raises(error) as caught, lifecycle.new(options, for_elsewhere=for_elsewhere):
            pass
        return str(caught.value)

    return refused


@pytest.mark.parametrize(("cni", "file"), [("calico", "calico.yaml"), ("canal", "canal.yaml")])
def test_without_its_images_calico_says_how_to_supply_all_of_it(refusal, cni, file):
    said = refusal(HostError, f"kind-{cni}")

    for way in ("--assets DIR", f"DIR/{file}", "DIR/node.tar", "--replace-image calico/cni="):
        assert way in said


def test_only_the_images_that_lack_are_named(refusal, tmp_path):
    (tmp_path / "own.yaml").write_text("{provider: kind, cni: calico}")
    said = refusal(HostError, tmp_path / "own.yaml", replace_images=("node=mine:1", "cni=mine:2"))
    assert "no registry serves quay.io/calico/kube-controllers:v3.31.7, and" in said


def test_ipip_is_refused_on_a_kernel_without_it(refusal):
    assert "needs ipip, which this kernel lacks" in refusal(HostError, "kind-calico-ipip")


def test_assets_for_another_host_do_not_depend_on_this_kernel(refusal, tmp_path):
    (tmp_path / "own.yaml").write_text("{provider: kind, cni: calico-ipip}")
    assert "no registry serves" in refusal(HostError, tmp_path / "own.yaml", for_elsewhere=True)


def test_an_empty_assets_folder_is_refused(refusal, tmp_path):
    (tmp_path / "empty").mkdir()
    assert "holds no" in refusal(UsageError, "kind-flannel", assets=tmp_path / "empty")


def test_a_custom_cni_without_its_image_is_refused(refusal, tmp_path):
    (tmp_path / "cni.yaml").write_text(
        "{apiVersion: v1, kind: Pod, metadata: {name: a}, spec: {containers: [{image: my/cni}]}}"
    )
    (tmp_path / "own.yaml").write_text(
        "{provider: kind, cni: custom, cniManifest: cni.yaml, cniReady: daemonset/a/b}"
    )
    assert "--replace-image my/cni=" in refusal(HostError, tmp_path / "own.yaml")
