"""From a profile's add-ons to their objects, with the real helm and kustomize, and no cluster."""

import shutil
from pathlib import Path

import pytest
import yaml

from bootgate.addons import adapt, helm, render
from bootgate.artifacts.images import ImageResolver, Request
from bootgate.cni import manifest as cni_manifest
from bootgate.config import profile, userfile
from bootgate.config.profile import checksums
from bootgate.core.errors import HostError, UsageError
from bootgate.kube import manifests

CHART = Path(__file__).parents[2] / "examples/node-exporter/charts/node-exporter"
POD = """apiVersion: v1
kind: Pod
metadata: {name: agent}
spec:
  containers: [{name: main, image: probe, args: ["${port}"]}]
"""


@pytest.fixture
def repo(tmp_path):
    folder = tmp_path / "my repo"
    shutil.copytree(CHART, folder / "exporter")
    files = {
        "agent.yaml": POD,
        "base/pod.yaml": POD,
        "base/kustomization.yaml": "resources: [pod.yaml]\n",
        "prod/kustomization.yaml": "namespace: storage\nresources: [../base]\n",
        "a,b.yaml": "port: 9200\n",
    }
    for name, text in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text)
    return folder


def load(repo, *addons, more="cni: flannel"):
    (repo / "p.yaml").write_text(f"provider: kind\n{more}\naddons: [{', '.join(addons)}]\n")
    return profile.load(str(repo / "p.yaml"))


def rendered(repo, addon):
    return render.documents(load(repo, addon).addons[0], "1.34.3")


def test_each_kind_gives_its_objects(repo):
    (repo / "a,b.yaml").write_text("port: 9200\r\n", encoding="utf-16")

    service, *_ = rendered(repo, '{chart: exporter, name: metrics, values: "a,b.yaml"}')
    (built,) = rendered(repo, "{kustomize: prod}")
    (plain,) = rendered(repo, "{manifest: agent.yaml}")

    assert (service["metadata"]["name"], service["spec"]["ports"][0]["port"]) == ("metrics", 9200)
    assert built["metadata"]["namespace"] == "storage"
    assert plain["spec"]["containers"][0]["args"] == ["${port}"]


@pytest.mark.parametrize(
    ("addons", "said"),
    [
        (["agent.yaml"], "say what it is: `manifest: agent.yaml`"),
        (["{manifest: agent.yaml, chart: exporter}"], "exactly one of"),
        (["{namespace: x}"], "exactly one of"),
        (["{manifest: agent.yaml, values: agent.yaml}"], "values: only a chart has values"),
        (["{manifest: prod}"], "use `kustomize:`"),
        (["{chart: absent}"], "absent is missing"),
        (['{chart: "oci://example.com/x"}'], "helm pull"),
        (["{chart: exporter, name: --debug}"], "is not a name"),
        (
            ["{chart: exporter}", "{manifest: agent.yaml, name: exporter}"],
            "two are called exporter",
        ),
    ],
)
def test_mistake_in_the_profile_is_refused_by_its_line(repo, addons, said):
    with pytest.raises(UsageError, match=r"p\.yaml:3: ") as refusal:
        load(repo, *addons)

    assert said in str(refusal.value)


@pytest.mark.parametrize(
    ("addon", "file", "text", "said"),
    [
        ("chart: exporter", "exporter/templates/x.yaml", "{{ .Values.a.b }}", "not render.*x.yaml"),
        ("kustomize: prod", "base/kustomization.yaml", "resources: [gone]", "cannot build.*gone"),
        ("manifest: agent.yaml", "agent.yaml", "# nothing\n", "gives no object"),
        ("manifest: agent.yaml", "agent.yaml", "kind: Pod\n", "object 1 lacks"),
    ],
)
def test_what_does_not_render_is_the_users_mistake(repo, addon, file, text, said):
    (repo / file).write_text(text)

    with pytest.raises(UsageError, match=said):
        rendered(repo, f"{{{addon}}}")


def test_image_that_cannot_be_had_is_not_the_nodes_fault(repo):
    (addon,) = load(repo, "{chart: exporter}").addons
    resolver = ImageResolver(Request(), None, "amd64")

    with pytest.raises(HostError, match=r"exporter lacks an image: localhost/.* cannot be had"):
        render.images(addon, render.documents(addon, "1.34.3"), resolver, {})


def test_image_that_only_a_chart_names_is_among_the_sources(repo):
    named = load(repo, "{chart: exporter}", "{manifest: agent.yaml}")

    assert render.image_sources(named) == ["localhost/node-exporter:debian-13"]


@pytest.mark.parametrize("file", ["agent.yaml", "base/pod.yaml", "exporter/templates/test.yaml"])
def test_checksum_goes_by_every_file_and_by_no_path(repo, tmp_path, file):
    addons = "{manifest: agent.yaml}", "{kustomize: prod}", "{chart: exporter}"
    copy = shutil.copytree(repo, tmp_path / "copy")
    before = checksums.of_keys(load(repo, *addons))
    assert checksums.of_keys(load(copy, *addons)) == before

    (copy / file).write_text(POD.replace("agent", "other"))

    assert checksums.of_keys(load(copy, *addons)) != before


def test_helm_passes_hooks_through_adapt_and_text_stays_text(repo):
    (repo / "exporter/templates/settings.yaml").write_text(
        "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: s}\n"
        'data: {commit: "1234e56", answer: "y", at: "22:22", sign: "é\U0001f680"}\n',
        encoding="utf-8",
    )
    words = "template", "x", repo / "exporter", "--set=image=probe"

    done = helm.run(*words, post_render=["x", "localhost/probe:1"], timeout=120)

    objects = {each["kind"]: each for each in userfile.parse_generated(done.stdout, "helm")}
    assert '"1234e56"' in done.stdout
    assert '"y"' in done.stdout
    assert objects["ConfigMap"]["data"]["sign"] == "é\U0001f680"
    for kind in ("DaemonSet", "Pod"):
        (container,) = manifests.containers(objects[kind])
        assert (container["image"], container["imagePullPolicy"]) == ("localhost/probe:1", "Never")
        assert manifests.pod_template(objects[kind])["metadata"]["labels"][adapt.LABEL] == "x"


def test_cni_chart_gives_its_objects_a_namespace_and_leaves_out_its_tests(repo):
    keys = "cni: custom\ncniChart: exporter\ncniReady: daemonset/kube-system/exporter"

    objects = cni_manifest.own(load(repo, more=keys))

    assert [each["kind"] for each in objects] == ["Namespace", "Service", "DaemonSet"]
    assert objects[-1]["metadata"]["namespace"] == "kube-system"


@pytest.mark.parametrize("notes", [{}, {"helm.sh/hook": "post-install"}])
def test_job_that_fails_stays_to_be_seen(notes):
    about = {"name": "x", "annotations": notes}
    spec = {"ttlSecondsAfterFinished": 0, "template": yaml.safe_load(POD)}
    job = {"apiVersion": "batch/v1", "kind": "Job", "metadata": about, "spec": spec}

    assert "ttlSecondsAfterFinished" not in adapt.adapt(job, "x", "probe:1")["spec"]


def test_image_for_windows_nodes_is_not_needed(repo):
    windows = POD.replace("probe", "agent:windows") + "  nodeSelector: {kubernetes.io/os: windows}"
    (repo / "agent.yaml").write_text(windows)

    assert render.image_sources(load(repo, "{manifest: agent.yaml}")) == []


def test_saved_output_of_helm_gives_what_an_install_would_create(repo, monkeypatch):
    logged = []
    monkeypatch.setattr(render.events, "record", lambda *event: logged.append(event))
    hook = "generateName: {0}-, annotations: {{helm.sh/hook: {0}}}"
    events = "pre-install", "test", "pre-delete"
    pods = [POD, *(POD.replace("name: agent", hook.format(each)) for each in events)]
    (repo / "agent.yaml").write_text("---\n".join(pods))

    objects = rendered(repo, "{manifest: agent.yaml}")

    assert [each["metadata"].get("name") for each in objects] == ["agent", "pre-install-1"]
    said = f"{repo}/agent.yaml: 2 Helm hook(s) that are not for an install are left out"
    assert ("warning", said) in logged


@pytest.mark.parametrize("items", [[yaml.safe_load(POD)], None])
def test_list_in_a_chart_is_taken_as_its_items(repo, items):
    listed = {"apiVersion": "v1", "kind": "List", "items": items}
    (repo / "exporter/templates/list.yaml").write_text(yaml.safe_dump(listed))

    done = helm.run("template", "x", repo / "exporter", post_render=["x", "p:1"], timeout=120)

    assert done.ok, done.stderr
    objects = manifests.in_order(userfile.parse_generated(done.stdout, "helm"), "helm")
    agents = [each for each in objects if each["metadata"]["name"] == "agent"]
    assert [each["spec"]["containers"][0]["image"] for each in agents] == ["p:1"] * bool(items)
    assert len(rendered(repo, "{chart: exporter}")) == len(objects)


def test_chart_that_has_only_crds_passes_through_adapt(repo):
    (repo / "exporter/crds").mkdir()
    (repo / "exporter/crds/notes.yaml").write_text("kind: CustomResourceDefinition\n")
    shutil.rmtree(repo / "exporter/templates")

    done = helm.run("template", "x", repo / "exporter", post_render=["x", "p:1"], timeout=120)

    assert done.ok, done.stderr
    assert userfile.parse_generated(done.stdout, "helm") == []
