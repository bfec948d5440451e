"""What the comparison of whole images adds to the causes that the reports give."""

import pytest

from bootgate.artifacts.images import disks
from bootgate.changes import model as images
from bootgate.changes import relevance
from bootgate.gate import causes, decisions
from bootgate.gate.model import Gate, Regression
from bootgate.report.behaviour import Cause, Difference
from bootgate.report.model import Image

RELEASE = Cause(kind="release", name="containerd", summary="1.7 → 2.2")
TUNE, UNIT = "/usr/local/bin/tune", "/etc/systemd/system/tune.service"


def file(path, *lines, change="added", package=None):
    keys = {"lines": lines, "package": package, "group": package, "relevance": 4}
    return images.FileChange(path=path, change=change, **keys)


def change(name, *known):
    return Difference(name=name, roles=["worker"], old="1", new="2", status="changed", causes=known)


def decided(changes, *files, failures=()):
    image = Image(ref="", digest="")
    packages = [images.PackageChange(name=f.package, old="1", new="2") for f in files if f.package]
    causes.trace(changes, images.Difference(old=image, new=image, files=files, packages=packages))
    found = [*failures, *map(Regression.of, changes)]
    return decisions.grouped(Gate(verdict="fail", reason="", behaviour=changes, regressions=found))


@pytest.mark.parametrize(
    ("changed", "files", "name"),
    [
        (
            change("sysctl.net.core.somaxconn"),
            [file(TUNE, "+1: sysctl net.core.somaxconn=2")],
            TUNE,
        ),
        (change("node.allocatable.hugepages-2Mi"), [file(TUNE, "-1: vm.nr_hugepages=2")], TUNE),
        (change("program.mount.nfs"), [file("/sbin/mount.nfs", package="nfs")], "nfs"),
        (change("privilege./usr/bin/su"), [file("/usr/bin/su", package="login")], "login"),
        (
            change("unit.cron.service", Cause(kind="unit", name="cron.service")),
            [file("/usr/lib/systemd/system/cron.service", package="cron")],
            "cron",
        ),
        (
            change("runtime.cri.max_conf_num", RELEASE),
            [file("/usr/lib/a.toml", "+1: max_conf_num = 2", package="containerd.io")],
            "containerd",
        ),
        (
            change("runtime.cri.max_conf_num", RELEASE),
            [file("/etc/a.toml", "+1: max_conf_num = 2", change="changed", package="containerd")],
            "/etc/a.toml",
        ),
    ],
)
def test_a_change_is_traced_to_its_file_or_package(changed, files, name):
    (decision,) = decided([changed], file("/etc/cron.d/report", "+1: mode = daily"), *files)
    assert decision.name == name


def test_a_file_that_nothing_ties_to_the_change_is_only_a_suspect():
    (decision,) = decided([change("kubelet.authorization.mode")], file(TUNE, "+1: mode = daily"))
    assert (decision.name, decision.causes, decision.suspects) == ("kubelet", [], [TUNE])


def test_a_unit_is_not_traced_to_a_file_that_only_speaks_of_another_service():
    (decision,) = decided([change("unit.cron.service")], file(TUNE, "+1: service ssh reload"))
    assert decision.causes == []


def test_the_labels_of_a_disk_are_no_suspect():
    assert relevance.level(disks.LABELS, '+{"bootgate.kubernetes": "1.34.3"}') == 0


def test_a_unit_its_file_and_its_script_are_one_decision():
    unit = Cause(kind="file", name=UNIT, lines=[f"+ExecStart={TUNE}"])
    changes = [
        change("sysctl.net.core.somaxconn"),
        change("service.tune.service.ExecStart", unit),
        change("unit.tune.service", Cause(kind="unit", name="tune.service")),
    ]
    (decision,) = decided(changes, file(TUNE, "+1: sysctl net.core.somaxconn=2"))
    assert [each.what for each in decision.causes] == ["tune.service", UNIT, TUNE]


def test_a_failure_joins_the_setting_that_it_names_unless_the_baseline_fails_too():
    flags = Cause(kind="file", name="/etc/default/kubelet")
    failures = [
        Regression(kind="test", name=old, detail="see authorization.mode", old=old)
        for old in ("passed", "failed")
    ]
    found = decided([change("kubelet.authorization.mode", flags)], failures=failures)
    assert {each.name: len(each.effects) for each in found} == {
        flags.name: 2,
        decisions.ALSO_ON_BASELINE: 1,
    }
