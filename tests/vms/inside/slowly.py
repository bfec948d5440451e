"""The bootgate command on an emulated host, whose containers need what emulated machines get."""

import runpy

from bootgate.core import converge
from bootgate.machines.qemu.programs import EMULATION_SLOWDOWN

with converge.slowed(EMULATION_SLOWDOWN):
    runpy.run_module("bootgate", run_name="__main__")
