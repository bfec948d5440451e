"""Diagnosis, stopping early and the node checks, through the command and on real clusters."""

import json
from pathlib import Path

import pytest

from bootgate.inspection import bundle

pytestmark = [pytest.mark.real, pytest.mark.long]

FAILS_AFTER_A_REBOOT = """
import pytest
from bootgate.testing import faults

@pytest.mark.stage("no-cni")
@pytest.mark.disruptive
def test_it(cluster, worker):
    worker.shell.write("/run/licence", b"valid")
    faults.reboot(cluster, [worker], "power-cut")
    assert worker.shell.read("/run/licence"), "the licence is gone"
"""


def test_breakages_are_named_and_secrets_stay_out(lab):
    lab.start("run", "--", Path(__file__).with_name("on_a_cluster.py")).exits(0)


def test_what_is_still_starting_after_a_reboot_is_not_named(lab):
    test = lab.write("test_own.py", FAILS_AFTER_A_REBOOT)

    report = lab.start("run", "--profile=one-node.yaml", "--", test).exits(1).report

    assert "the licence is gone" in report["reason"]
    assert [each["id"] for each in report["findings"]] == ["unknown"]


def test_broken_image_is_named_early_and_again_from_its_bundle(lab):
    setup = lab.write(
        "setup.sh",
        "echo 0123456789abcdef0123456789abcdef >/etc/machine-id\n"
        "echo KUBELET_EXTRA_ARGS=--network-plugin=cni >/etc/default/kubelet\n",
    )

    run = lab.start("run", "--profile", "one-node.yaml", "--node-setup", setup).exits(1)

    report = run.report
    assert "waiting cannot help: kubelet-exits" in report["reason"]
    causes = [each["id"] for each in report["findings"] if not each["consequence_of"]]
    assert causes == ["kubelet-exits", "machine-id-shared"]
    outcomes = {each["id"]: each["outcome"] for each in report["tests"]}
    assert outcomes["node-checks::machine_id"] == "failed"
    assert "--network-plugin" in report["inventory"]["/etc/default/kubelet"]
    assert report["components"]["containerd"]
    offline = lab.start("diagnose", "--json", f"results/{report['bundles'][0]}").exits(1)
    printed = offline.output[offline.output.index("{") :]
    assert json.loads(printed)["findings"][0] == report["findings"][0]


def test_units_are_judged_by_their_cause_and_no_output_holds_a_secret(lab):
    scripts = (
        Path(__file__).with_name(f"{name}.sh") for name in ("troubled_units", "private_files")
    )
    setup = lab.write("setup.sh", "".join(f"(\n{each.read_text()})\n" for each in scripts))

    run = lab.start("run", "--node-setup", setup, "--", "-k", "no_unit_of").exits(1)

    report = run.report
    (test,) = report["tests"]
    assert "broken-absent.service" in test["failed_units"]
    assert all("broken" in unit for unit in test["failed_units"])
    assert "machine-needs-audit.service" in {gap["what"] for gap in report["not_covered"]}
    results = lab.folder / "results"
    said = [
        run.output,
        *(x.read_text(errors="replace") for x in results.rglob("*.*") if x.is_file()),
    ]
    said += bundle.load(results / report["bundles"][0]).files.values()
    assert "cannot enrol in REDACTED" in test["message"]
    assert [text for text in said if "PLANTED" in text] == []
