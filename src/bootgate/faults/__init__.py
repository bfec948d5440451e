"""Break one thing, prove that it broke, and undo it. Nothing here knows what is asserted."""

from bootgate.faults.base import Fault
from bootgate.faults.files import (
    break_cni,
    change_file,
    edit_static_pod,
    lose_file,
    remove_cni_config,
)
from bootgate.faults.network import block, cut_off_api
from bootgate.faults.power import reboot, take_down
from bootgate.faults.processes import freeze, kill_container, kill_sandbox, restart_unit, stop_unit

__all__ = [
    "Fault",
    "block",
    "break_cni",
    "change_file",
    "cut_off_api",
    "edit_static_pod",
    "freeze",
    "kill_container",
    "kill_sandbox",
    "lose_file",
    "reboot",
    "remove_cni_config",
    "restart_unit",
    "stop_unit",
    "take_down",
]
