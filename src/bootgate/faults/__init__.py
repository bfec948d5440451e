"""Break one thing, prove that it broke, and undo it. Nothing here knows what is asserted."""

from bootgate.faults.base import Fault
from bootgate.faults.daemons import kill_unit, restart_other_daemons
from bootgate.faults.files import (
    break_cni,
    change_file,
    edit_static_pod,
    lose_file,
    remove_cni_config,
)
from bootgate.faults.hangs import hang
from bootgate.faults.network import block, cut_off_api
from bootgate.faults.power import reboot, take_down
from bootgate.faults.processes import freeze, kill_container, kill_sandbox, restart_unit, stop_unit
from bootgate.faults.schedule import age_files, run_scheduled_jobs

__all__ = [
    "Fault",
    "age_files",
    "block",
    "break_cni",
    "change_file",
    "cut_off_api",
    "edit_static_pod",
    "freeze",
    "hang",
    "kill_container",
    "kill_sandbox",
    "kill_unit",
    "lose_file",
    "reboot",
    "remove_cni_config",
    "restart_other_daemons",
    "restart_unit",
    "run_scheduled_jobs",
    "stop_unit",
    "take_down",
]
