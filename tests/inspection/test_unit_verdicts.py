"""troubled_units.json is the subject Boot of a real node that troubled_units.sh has set up."""

import json
import re
from pathlib import Path

import pytest
import recordings

from bootgate.inspection import diagnose
from bootgate.inspection.diagnosis import unit_verdicts
from bootgate.inspection.snapshot import Member, Snapshot

SCRIPT = Path(__file__).with_name("troubled_units.sh")
NAMES = re.findall(r"(?m)^(?:unit|says|needs) ((?:run-)?(?:machine|broken)\S*)", SCRIPT.read_text())
UNITS = [name if "." in name else f"{name}.service" for name in NAMES]


def judged(**changes):
    stored = json.loads(SCRIPT.with_suffix(".json").read_text()) | changes
    return unit_verdicts.judge(Snapshot(Member(name="node"), stored, {}, 0))


@pytest.mark.parametrize("unit", UNITS)
def test_the_cause_decides(unit):
    assert judged()[unit].kind == ("not covered" if "machine" in unit else "failed")


def test_on_a_machine_nothing_is_excused():
    verdicts = judged(**{"facts.txt": "time=4e9\ncontainer=none"})

    assert "not covered" not in {each.kind for each in verdicts.values()}


@pytest.mark.parametrize(
    ("unit", "cause"),
    [
        ("broken-absent", "/usr/local/bin/absent is missing"),
        ("broken-loop", "no settings"),
        ("broken-sysctl", "the kernel has ip_forward"),
        ("broken-module", "br_netfliter is probably meant to be br_netfilter"),
        ("broken-asserts", "AssertPathExists=/etc/absent"),
    ],
)
def test_a_failed_unit_is_named_with_its_cause(unit, cause):
    assert cause in judged()[f"{unit}.service"].why


def test_a_unit_that_only_waits_is_named_with_the_one_that_failed():
    verdicts = judged()

    assert "waits-for-broken.service" not in verdicts
    assert "waits-for-broken.service" in verdicts["broken-afterwards.service"].why


@pytest.mark.parametrize(("now", "kind"), [(140, "unsettled"), (170, None)])
def test_a_unit_that_crashed_must_outlast_the_run_that_crashed(now, kind):
    unit = {"ActiveState": "active", "SubState": "running", "Result": "success", "NRestarts": "1"}
    said = ((100, "Started a."), (120, "a: Failed with result 'signal'."), (121, "Started a."))
    changes = {
        "facts.txt": f"time={now}",
        "troubles.json": json.dumps({"a.service": [unit, "", [], False, []]}),
        "journal/failed/a.service.log": "".join(f"{at}.0 systemd[1]: {x}\n" for at, x in said),
    }

    assert [each.kind for each in judged(**changes).values()] == [kind] * bool(kind)


@pytest.mark.parametrize(
    ("unit", "recorded", "named", "kind"),
    [
        ("machine-module", "dm_multipath", "dm_mutlipath", "failed"),
        ("machine-module", "dm_multipath", "br_netfiler", "failed"),
        ("machine-module", "dm_multipath", "dm-multipath", "not covered"),
        ("machine-module", "dm_multipath", "ip6_tables", "not covered"),
        ("machine-module", "dm_multipath", "nvmet_tcp", "not covered"),
        ("machine-module", "dm_multipath", "a_vendors_own", "not covered"),
        ("machine-device", "/dev/watchdog", "/dev/wachdog", "failed"),
        ("machine-device", "/dev/watchdog", "/dev/disk/by-lable/data", "failed"),
        ("machine-device", "/dev/watchdog", "/dev/watchdog1", "not covered"),
    ],
)
def test_a_misspelt_name_would_fail_on_a_machine_too(unit, recorded, named, kind):
    log = f"journal/failed/{unit}.service.log"
    said = json.loads(SCRIPT.with_suffix(".json").read_text())[log]

    assert judged(**{log: said.replace(recorded, named)})[f"{unit}.service"].kind == kind


@pytest.mark.parametrize(("folder", "kind"), [("label", "not covered"), ("lable", "failed")])
def test_a_unit_that_requires_a_device_is_excused_unless_it_is_misspelt(folder, kind):
    troubles = json.loads(json.loads(SCRIPT.with_suffix(".json").read_text())["troubles.json"])
    troubles["machine-needs-disk.service"][0]["Requires"] = rf'"dev-disk-by\\x2d{folder}-a.device"'
    troubles[rf"dev-disk-by\x2d{folder}-a.device"] = [{}, "unsupported", [], False, []]
    verdicts = judged(**{"troubles.json": json.dumps(troubles)})

    assert verdicts["machine-needs-disk.service"].kind == kind


@pytest.mark.parametrize(
    ("said", "status", "container", "silent"),
    [
        ("logger with pid=7 started!", "1/FAILURE", "docker", True),
        ("cannot parse its settings", "1/FAILURE", "docker", False),
        ("", "217/USER", "docker", False),
        ("", "1/FAILURE", "none", False),
    ],
)
def test_a_daemon_that_fails_without_a_word_in_a_container_is_told_apart(
    said, status, container, silent
):
    unit = {"ActiveState": "failed", "SubState": "failed", "Result": "exit-code", "Type": "forking"}
    changes = {
        "facts.txt": f"time=200\ncontainer={container}",
        "troubles.json": json.dumps({"a.service": [unit, "", [], False, []]}),
        "journal/failed/a.service.log": f"100.0 a[5]: {said}\n"
        f"101.0 systemd[1]: a.service: Main process exited, code=exited, status={status}\n",
    }

    assert [(each.kind, each.silent) for each in judged(**changes).values()] == [("failed", silent)]


def after_saying(said, name="a.service", process="Main"):
    unit = {"ActiveState": "failed", "SubState": "failed", "Result": "exit-code", "Type": "oneshot"}
    return {
        "troubles.json": json.dumps({name: [unit, "", [], False, []]}),
        f"journal/failed/{name}.log": f"100.0 a[5]: {said}\n"
        f"101.0 systemd[1]: {name}: {process} process exited, code=exited, status=1/FAILURE\n",
    }


ECR = "602401143452.dkr.ecr.ap-southeast-2.amazonaws.com"
PULL = (
    f'pulling image: failed to pull and unpack image "{ECR}/eks/pause:3.10": failed to resolve '
    f'reference "{ECR}/eks/pause:3.10": failed to do request: Head "https://{ECR}/v2/eks/pause'
    f'/manifests/3.10": dial tcp: lookup {ECR}: no such host'
)
NO_MODULE = "modprobe: FATAL: Module ip_vs not found in directory /lib/modules/6.8.0"


@pytest.mark.parametrize(
    ("said", "kind"),
    [
        (PULL, "not covered"),
        ("curl: (7) Failed to connect to 169.254.169.254 port 80 after 0 ms", "not covered"),
        ("curl: (6) Could not resolve host: metadata.google.internal", "not covered"),
        ("curl: (7) Failed to connect to 169.254.169.245 port 80 after 0 ms", "failed"),
        ("curl: (7) Failed to connect to 127.0.0.1 port 10248 after 0 ms", "failed"),
        ("error: cannot parse the URL htp://169.254.169.254", "failed"),
        ('Cannot find device "ens5"', "not covered"),
        ('Cannot find device "cni0"', "failed"),
        ('Cannot find device "eht0"', "failed"),
        ("netlink error: Operation not supported", "not covered"),
        ("Use --subdomainfs to override.", "not covered"),
        ("AppArmor parser error for /etc/apparmor.d/a at line 3: syntax error", "failed"),
        ("setenforce: SELinux is disabled", "not covered"),
    ],
)
def test_a_cloud_a_network_card_and_a_security_module_take_a_machine(said, kind):
    assert judged(**after_saying(said))["a.service"].kind == kind


@pytest.mark.parametrize(
    ("said", "process", "stage", "excused"),
    [
        (NO_MODULE, "Control", None, True),
        (NO_MODULE, "Control", "networked", False),
        (NO_MODULE, "Main", None, False),
        (NO_MODULE.replace("ip_vs", "br_netfliter"), "Control", None, False),
        ("prepare: line 3: jq: command not found", "Control", None, False),
    ],
)
def test_a_kubelet_that_no_container_can_prepare_needs_a_machine(said, process, stage, excused):
    bundle, node = recordings.load("healthy-kind-flannel"), "nodes/bootgate-lab-worker/"
    files = bundle.files
    files |= {node + x: text for x, text in after_saying(said, "kubelet.service", process).items()}
    files[f"{node}facts.txt"] += "\ncontainer=docker\n"
    files[f"{node}units.txt"] = files[f"{node}units.txt"].replace("=running", "=failed")
    bundle.about.stage = stage

    assert ("needs-a-machine" in {each.id for each in diagnose(bundle)}) == excused


def test_a_runtime_that_requires_a_disk_needs_a_machine():
    bundle, node = recordings.load("healthy-kind-flannel"), "nodes/bootgate-lab-worker/"
    files, stored = bundle.files, json.loads(SCRIPT.with_suffix(".json").read_text())
    files |= {
        node + name: text.replace("machine-needs-disk", "containerd")
        for name, text in stored.items()
    }
    files[f"{node}units.txt"] = files[f"{node}units.txt"].replace("=running", "=dead")
    bundle.about.stage = None

    (found,) = (each for each in diagnose(bundle) if each.id == "needs-a-machine")

    assert found.summary.startswith("containerd.service cannot start in a container")
