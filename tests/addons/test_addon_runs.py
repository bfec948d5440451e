"""Add-ons on a real cluster."""

import json
import tarfile

import pytest
import yaml

from bootgate.artifacts import conda
from bootgate.core import paths
from selftest.prove.catalogue import users_addons
from selftest.prove.model import KnownFault

pytestmark = [pytest.mark.real, pytest.mark.long]
FAULTS = [each for each in vars(users_addons).values() if isinstance(each, KnownFault)]


def published(folder):
    for file in filter(lambda each: each.is_file(), folder.rglob("*")):
        if not tarfile.is_tarfile(file):
            yield file.name, file.read_bytes()
            continue
        with tarfile.open(file) as bundle:
            yield from ((m.name, bundle.extractfile(m).read()) for m in bundle if m.isfile())


def test_each_addon_that_the_image_breaks_fails_its_own_test(lab):
    addons = [fault.boot.profile["addons"][0] for fault in FAULTS]
    profile = {"provider": "kind", "cni": "flannel", "addons": addons}
    lab.write("profile.yaml", yaml.safe_dump(profile))
    lab.write("setup.sh", "\n".join(fault.boot.script for fault in FAULTS))
    wanted = [
        catcher if "[" in catcher else f"{catcher}[{addon['name']}]"
        for fault, addon in zip(FAULTS, addons, strict=True)
        for catcher in fault.catchers
    ]
    sound = ["test_addon_becomes_ready[swept]", "test_addon_becomes_ready[forgotten]"]

    run = lab.start(
        *("run", "--profile=profile.yaml", "--node-setup=setup.sh", "--jobs=1"),
        *("--", "-k", " or ".join([*wanted, *sound])),
    ).exits(1)

    outcomes = {test["id"].partition("::")[2]: test["outcome"] for test in run.report["tests"]}
    assert outcomes == dict.fromkeys(wanted, "failed") | dict.fromkeys(sound, "passed")
    assert "has no folder /run/homeless" in run.report["findings"][0]["summary"]
    assert "has no folder /run/forgotten" in run.output
    results = published(lab.folder / "results")
    assert [name for name, content in results if b"unpublished-" in content] == []


KIND = """apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: notes.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Note, plural: notes}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]
"""
HOOKS = """{{ range list "pre-install" "test" }}
---
apiVersion: batch/v1
kind: Job
metadata: {name: {{ . }}, annotations: {helm.sh/hook: {{ . }}}}
spec:
  template:
    spec:
      restartPolicy: Never
      containers: [{name: main, image: probe, args: [say, hello]}]
{{ end }}
"""


def test_offline_with_a_chart_for_the_cni_and_one_with_hooks_and_a_kind(lab):
    files = {
        "network/templates/all.yaml": (paths.DATA / "examples/own-network/routed.yaml").read_text(),
        "notes/crds/notes.yaml": KIND,
        "notes/templates/hooks.yaml": HOOKS,
        "first/note.yaml": "apiVersion: example.com/v1\nkind: Note\nmetadata: {name: first}\n",
        "first/kustomization.yaml": "resources: [note.yaml]\n",
    }
    for name in ("network", "notes"):
        files[f"{name}/Chart.yaml"] = f"apiVersion: v2\nname: {name}\nversion: 1.0.0\n"
    for name, text in files.items():
        (lab.folder / name).parent.mkdir(parents=True, exist_ok=True)
        lab.write(name, text)
    keys = {"provider": "kind", "cni": "custom", "workers": 0, "cniChart": "network"}
    keys["cniReady"] = "daemonset/kube-system/routed"
    keys["addons"] = [{"chart": "notes", "namespace": "notes"}, {"kustomize": "first"}]
    profile = f"--profile={lab.write('profile.yaml', yaml.safe_dump(keys))}"

    lab.start("assets", profile, "--out=assets").exits(0)
    run = lab.start("run", profile, "--assets=assets", "--", "-k", "addon_becomes_ready").exits(0)

    tools = json.loads((lab.folder / "assets/bootgate-assets.json").read_text())["tools"]
    for package in ("kubernetes-helm", "kustomize"):
        assert f"conda/{conda.package(package).name}" in tools
    assert len(run.report["tests"]) == 2
    assert "helm test notes" in run.output
