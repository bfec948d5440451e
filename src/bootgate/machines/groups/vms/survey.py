"""What a disk holds, asked of a machine that runs it: that works whatever its file systems are."""

import json
import re

from pydantic import BaseModel

from bootgate.artifacts.images import derived, disks
from bootgate.artifacts.images.shipped import cloud_init, files
from bootgate.artifacts.images.shipped.cloud_init import Opening
from bootgate.core import events
from bootgate.core.errors import HostError, UsageError
from bootgate.machines.qemu.disk import Disk
from bootgate.machines.qemu.machine import Controller, VirtualMachine

_UNKNOWN = "?"
SCRIPT = f"""
echo "fact version $(kubeadm version --output=short || kubelet --version)"
echo "fact machine-id $(cat /etc/machine-id)"
echo "fact labels $(cat {disks.LABELS})"
echo "fact plugins" $(ls /opt/cni/bin)
release=$(kubeadm version --output=short)
echo "fact wanted" $(kubeadm config images list --kubernetes-version "$release")
echo "fact held" $(timeout 60 ctr --namespace k8s.io images list --quiet || echo {_UNKNOWN})
"""


class Found(BaseModel):
    kubernetes: str
    # That of the machine which was asked. No other may have it.
    machine_id: str
    # For the ClusterConfiguration.
    kubeadm: dict[str, object]
    plugins: list[str]
    removed_plugins: list[str]
    # The images that kubeadm wants, and those that the runtime has, if it answers.
    wanted: list[str]
    held: list[str] | None
    # What it took to get in.
    opening: Opening = Opening()
    controller: Controller = "virtio"


def opening(disk: Disk) -> Opening:
    """A disk whose files cannot be read from outside is booted as it is."""
    try:
        with (
            events.span("step", "read the disk's cloud-init settings"),
            files.opened(disk) as found,
        ):
            files.require_arch(found, disk.name, "amd64")
            return cloud_init.opening(found)
    except files.Unreadable as error:
        events.record("note", f"cloud-init's settings are left as they are: {error}")
        return Opening()


def look(machine: VirtualMachine, disk: str) -> Found:
    done = machine.run(SCRIPT)
    if not done.ok:
        raise HostError(f"cannot look at {disk}: {done.stderr.strip()}")
    facts = dict(re.findall(r"(?m)^fact (\S+) ?(.*)$", done.stdout))
    version = re.search(r"v(\d+\.\d+\.\d+)", facts["version"])
    try:
        labels = json.loads(facts["labels"] or "{}")
        plugins = facts["plugins"].split()
        known = labels.get(derived.REMOVED_LABEL, "").split()
        return Found(
            kubernetes=version[1] if version else "",
            machine_id=facts["machine-id"],
            kubeadm=json.loads(labels.get(derived.KUBEADM_LABEL, "{}")),
            plugins=plugins,
            removed_plugins=[name for name in known if name not in plugins],
            wanted=facts["wanted"].split(),
            held=None if facts["held"] == _UNKNOWN else facts["held"].split(),
        )
    except (ValueError, AttributeError, TypeError):
        raise UsageError(f"{disks.LABELS} in {disk} is damaged") from None
