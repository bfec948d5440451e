"""dormant_jobs.json is the subject Triggers of a real node that dormant_jobs.sh has set up.

The node has image-builder's files and Debian's server packages, with all that their presets enable.
"""

import json
import re
from pathlib import Path

import pytest

from bootgate.inspection.diagnosis import dormant
from bootgate.inspection.snapshot import Member, Snapshot
from bootgate.inspection.subjects.triggers import Triggers

SCRIPT = Path(__file__).with_name("dormant_jobs.sh")
STORED = json.loads(SCRIPT.with_suffix(".json").read_text())
NEVER = re.compile(r"never-[a-z-]+")


def node(**changes):
    return Snapshot(Member(name="node"), STORED | changes, {}, 0)[Triggers]


def test_all_that_can_never_run_is_found_and_nothing_else():
    found = ["".join(NEVER.findall(name)) or name for name in dormant.find(node())]

    assert sorted(found) == sorted({*NEVER.findall(SCRIPT.read_text())})


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("never-first.timer", "nothing starts the first"),
        ("never-masked.timer", "never-masked.service, which is masked"),
        ("never-twice.timer", "RemainAfterExit=yes"),
        ("never-reached.service", "timer.target, which does not exist"),
        ("never-slip.service", "confg.toml is probably meant to be config.toml"),
        ("/etc/cron.d/never-named.cron:1", "its name may hold only"),
        ("/etc/logrotate.d/never-writable", "writable by group or others"),
    ],
)
def test_the_cause_is_named(name, cause):
    assert cause in dormant.find(node())[name]


def test_what_a_machine_may_bring_is_undecided():
    assert {"fine-gpu.service", "fine-opt-in.service"} <= {*dormant.undecided(node())}


def test_cloud_init_may_write_into_the_kubelets_folder_and_usr_local():
    provisioned = node(**{"provisioners.txt": "/etc/cloud/cloud.cfg\n"})

    excused = {*dormant.find(node())} - {*dormant.find(provisioned)}

    assert excused == {"never-layout.service", "never-checked.service"}


def test_a_log_that_only_a_package_names_is_not_the_images_fault():
    said = STORED["logrotate.txt"].replace("logrotate.d/fine-open", "logrotate.d/rsyslog")

    assert "/var/log/open/never-safe" not in dormant.find(node(**{"logrotate.txt": said}))


def test_without_logrotate_only_the_images_own_files_count():
    found = dormant.find(node(**{"logrotate.txt": ""}))

    assert found["/etc/logrotate.d/fine-rotated"] == "logrotate is not installed"
    assert not {"/etc/logrotate.d/dpkg", "/etc/logrotate.d/fine-off.disabled"} & {*found}


def test_the_packages_cron_job_does_not_stand_in_for_a_stopped_logrotate_timer():
    units = json.loads(STORED["enabled-units.json"])
    units["logrotate.timer"]["ActiveState"] = "inactive"

    found = dormant.find(node(**{"enabled-units.json": json.dumps(units)}))

    assert found["/etc/logrotate.d/fine-rotated"] == "no timer or cron job runs logrotate"
